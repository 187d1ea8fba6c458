#include "inference/rewrite.h"
#include "tests/support/unit.h"

#define REGION "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define MOST 64

struct outcome {
    int n_steps, n_written; /* until it settled */
    char *text;
};

/* A model that wants to write `reply`, with a token for each character. */
static struct outcome generate(const char *region, const char *reply)
{
    struct tokens copy = {0}, written = {0};
    for (const char *at = region; *at; at++)
        tokens_add(&copy, *at);
    struct rewrite rewrite = {&copy};
    struct outcome outcome = {0};
    for (; reply[written.count] && !rewrite_is_settled(&rewrite); outcome.n_steps++) {
        int32_t draft[MOST];
        int n_drafted = rewrite_draft(&rewrite, 0.1, draft, MOST);
        for (int i = 0; reply[written.count]; i++) {
            tokens_add(&written, reply[written.count]);
            rewrite_follow(&rewrite, written.ids, (int)written.count);
            if (i == n_drafted || draft[i] != written.ids[written.count - 1])
                break;
        }
    }
    outcome.n_written = (int)written.count;
    outcome.text = xasprintf("%.*s%s", outcome.n_written, reply,
                             reply[written.count] ? region + rewrite.at : "");
    free(copy.ids);
    free(written.ids);
    return outcome;
}

static void check(const char *region, const char *reply, int most_steps, int most_written)
{
    struct outcome outcome = generate(region, reply);
    assert_string_equal(outcome.text, reply);
    assert_in_range(outcome.n_steps, 1, most_steps);
    assert_in_range(outcome.n_written, 1, most_written);
    free(outcome.text);
}

TEST(an_unchanged_region_is_drafted_in_long_stretches)
{
    check(REGION REGION, REGION REGION, 3, 124);
}

TEST(the_place_is_found_again_after_any_change_and_the_rest_is_not_written)
{
    check("(old)" REGION "{}[]<>!?", "(+-*)" REGION "{}[]<>!?", 9, 73);
    check("(" REGION "{}[]<>!?", "(+-*" REGION "{}[]<>!?", 9, 70);
    check("(+-*/" REGION "{}[]<>!?", "(" REGION "{}[]<>!?", 6, 66);
}

TEST(it_does_not_settle_while_the_changed_text_comes_again)
{
    check("(#)" REGION "{}[]<>!?(#)", "(@)" REGION "{}[]<>!?(@)", 12, 76);
}

TEST(a_reply_that_is_no_copy_is_left_alone)
{
    check(REGION, "++--**//++--**//++--**//", 24, 24);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unchanged_region_is_drafted_in_long_stretches),
        cmocka_unit_test(the_place_is_found_again_after_any_change_and_the_rest_is_not_written),
        cmocka_unit_test(it_does_not_settle_while_the_changed_text_comes_again),
        cmocka_unit_test(a_reply_that_is_no_copy_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
