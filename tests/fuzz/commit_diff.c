/* A commit's diff becomes examples, each of which has a region and a whole reply. Any text may also
 * be taken for a next-edit prompt, or a reply to one. */
#include "lib/common/utf8.h"
#include "lib/prompt/edit.h"
#include "sources/edit_examples.h"
#include "tests/fuzz/support/fuzz.h"

static bool accepts(void *context, const char *path, const char *diff)
{
    (void)context;
    return *path && *diff;
}

static void take(void *context, const char *path, const char *example)
{
    (void)context, (void)path;
    struct buf region = {0};
    require_text(example, strlen(example));
    edit_read_region(EDIT_TRAINED_FORMAT, (struct span){example, edit_prompt_len(example)},
                     &region);
    REQUIRE(region.len > 0 &&
            strstr(example + edit_prompt_len(example), edit_closing(EDIT_TRAINED_FORMAT)));
    buf_release(&region);
}

FUZZ_TARGET(data, len)
{
    struct buf text = {0}, out = {0};
    utf8_add_repaired(&text, data, len);
    edit_examples_of(buf_str(&text), &(struct edit_miner){3, 2000, accepts, take});
    for (enum edit_format format = EDIT_ZETA; format <= EDIT_SWEEP; format++) {
        edit_read_region(format, span_of(buf_str(&text)), &out);
        edit_read_reply(format, buf_str(&text), &out);
    }
    buf_release(&text);
    buf_release(&out);
}
