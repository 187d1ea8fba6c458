/* What retrieval reads of a request by itself: a chat's messages, and an editor's URL and path. */
#include "lib/common/utf8.h"
#include "tests/fuzz/support/fuzz.h"
#include "webgui/retrieval/chat_text.h"
#include "webgui/retrieval/remote.h"

FUZZ_TARGET(data, len)
{
    static struct source_copy sources[] = {{.name = "a"}, {.name = "shop"}, {.name = "app.v2"}};
    static const struct source_set set = {sources, ARRAY_LEN(sources)};
    struct buf repaired = {0};
    utf8_add_repaired(&repaired, data, len);
    char *text = buf_detach(&repaired);

    struct query mentions = mentions_in(text, &set, false);
    REQUIRE(mentions.count <= set.count && (mentions.count > 0) == (mentions.text != NULL));
    if (mentions.text)
        require_text(mentions.text, strlen(mentions.text));
    char *citations = quoting_citations(NULL, &mentions, &set);
    char *reply = xasprintf("%s%s", text, citations);
    quoting_remove_citations(reply);
    REQUIRE(mentions.count == 0 || str_eq(reply, text));

    REQUIRE(remote_is_same(text, text) == !str_empty(text));
    REQUIRE(!remote_path_is_in(text, "/work") || strlen(text) > strlen("/work"));
    free(reply);
    free(citations);
    free(mentions.text);
    free(text);
}
