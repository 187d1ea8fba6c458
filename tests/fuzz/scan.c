/* A file of a source, from its bytes to its verdict, its sketch and the holes drawn in it. */
#include "lib/common/decode.h"
#include "lib/common/language.h"
#include "lib/common/utf8.h"
#include "lib/corpus/holes.h"
#include "lib/corpus/similar.h"
#include "sources/judge.h"
#include "tests/fuzz/support/fuzz.h"

static void check_holes(const struct buf *text)
{
    uint64_t dice = text->len;
    struct hole hole;
    for (enum hole_kind kind = HOLE_LINE; kind <= HOLE_BLOCK; kind++) {
        if (!corpus_draw_hole(buf_str(text), text->len, text->len / 3, text->len, kind, &dice,
                              &hole))
            continue;
        REQUIRE(hole.start < hole.end && hole.end < text->len && text->data[hole.end] == '\n');
        REQUIRE(!utf8_is_continuation(text->data[hole.start]));
    }
}

static void check_found_again(const struct buf *text)
{
    struct sketch_index index = {0};
    struct sketch sketch = sketch_of(text->data, text->len);
    sketch_index_add(&index, &sketch, 7);
    struct sketch_match match = sketch_index_find(&index, &sketch);
    REQUIRE(match.found && match.identical && match.id == 7);
    sketch_index_release(&index);
}

/* Whatever else it holds, a file that ends in a token is kept from training. */
static void check_secret_is_seen(struct buf *text)
{
    buf_printf(text, "key = \"ghp_%036d\"\n", 0);
    REQUIRE(judge_file("a.py", "python", text).verdict == CORPUS_SECRET);
}

static void check_text(struct buf *text)
{
    require_text(buf_str(text), text->len);
    REQUIRE(!strchr(buf_str(text), '\r') && !str_starts_with(buf_str(text), "\xEF\xBB\xBF"));
    buf_add_char(text, '\n');

    char *name = xstrndup(buf_str(text), strcspn(buf_str(text), "\n"));
    const char *language = language_of_name(name);
    struct judgement judgement =
        judge_file(name, language ? language : language_of_script(buf_str(text)), text);
    REQUIRE(judgement.verdict < N_CORPUS_VERDICTS && *judgement.reason);
    free(name);
    check_holes(text);
    if (judgement.verdict == CORPUS_ACCEPTED)
        check_found_again(text);
    check_secret_is_seen(text);
}

FUZZ_TARGET(data, len)
{
    struct buf text = {0};
    struct err err = {0};
    if (decode_text(data, len, len % 2 ? "SHIFT_JIS" : NULL, &text, &err) == 0)
        check_text(&text);
    else
        require_explained(&err);
    buf_release(&text);
}
