#include "webgui/retrieval/retrieval.h"

int retrieval_read(const struct json *body, struct retrieval *retrieval, struct err *err)
{
    const struct json *asked = json_get(body, "retrieval");
    enum json_type type = json_type(asked);
    if (type != JSON_NULL && type != JSON_BOOL && type != JSON_OBJECT)
        return fail_invalid(err, "\"retrieval\" must be true, false, or an object with any of "
                                 "\"source\", \"git_url\" and \"text\"");
    const struct json *tabbys = json_get(body, "debug_options");
    retrieval->git_url = json_str(json_get(body, "segments"), "git_url", NULL);
    retrieval->with_text = json_bool(tabbys, "return_snippets", false);
    retrieval->off = !json_as_bool(asked, true) ||
                     json_bool(tabbys, "disable_retrieval_augmented_code_completion", false);
    if (json_read_str(asked, "source", &retrieval->source, err) < 0 ||
        json_read_str(asked, "git_url", &retrieval->git_url, err) < 0 ||
        json_read_bool(asked, "text", &retrieval->with_text, err) < 0)
        return fail_within(err, "retrieval");
    if (str_empty(retrieval->source))
        retrieval->source = NULL;
    return 0;
}

/* Where Tabby's `return_snippets` has listed the plugin's own. */
static void add_to_tabbys(const struct json *passages, struct json *reply)
{
    struct json *snippets = json_edit(json_edit(reply, "debug_data"), "snippets");
    JSON_EACH (passage, snippets ? passages : NULL) {
        struct json *snippet = json_push_object(snippets);
        json_set_str(snippet, "filepath", json_str(passage, "path", ""));
        json_set_str(snippet, "body", json_str(passage, "text", ""));
    }
}

struct json *retrieval_report(const struct retrieval *retrieval, struct json *reply)
{
    if (retrieval->took_ms > 0 && json_get(reply, "timings"))
        json_set_number(json_edit(reply, "timings"), "retrieval_ms", retrieval->took_ms);
    if (!json_first(retrieval->found))
        return reply;
    add_to_tabbys(retrieval->found, reply);
    struct json *retrieved = json_set_array(reply, "retrieved");
    JSON_EACH (passage, retrieval->found) {
        struct json *shown = json_push(retrieved, json_copy(passage));
        if (!retrieval->with_text)
            json_remove(shown, "text");
    }
    return reply;
}

void retrieval_release(struct retrieval *retrieval)
{
    json_free(retrieval->found);
    retrieval->found = NULL;
}
