#include "inference/draft.h"
#include "tests/support/unit.h"

static int32_t tokens[128], earlier[128];

/* A character is a token. */
static int spell(const char *text, int32_t *out)
{
    int count = 0;
    for (; text[count]; count++)
        out[count] = (unsigned char)text[count];
    return count;
}

static struct draft_source source_of(const char *text)
{
    return (struct draft_source){tokens, .n_tokens = spell(text, tokens)};
}

static const char *propose(const struct drafter *drafter, struct draft_source source,
                           int n_sequences)
{
    static char text[4];
    int32_t draft[3];
    int count = drafter_propose(drafter, source, n_sequences, draft, 3);
    for (int i = 0; i < count; i++)
        text[i] = (char)draft[i];
    text[count] = '\0';
    return text;
}

TEST(the_longest_match_is_continued)
{
    struct drafter drafter = drafter_new();
    assert_string_equal(propose(&drafter, source_of("calculate_total; late lunch; calculate"), 1),
                        "_to");
    assert_string_equal(propose(&drafter, source_of("abcdef"), 1), "");
}

TEST(the_last_reply_is_a_source_too)
{
    struct drafter drafter = drafter_new();
    struct draft_source source = source_of("x = quickly");
    source.earlier = earlier;
    source.n_earlier = spell("y = quickly(1,2)", earlier);
    assert_string_equal(propose(&drafter, source, 1), "(1,");
}

static bool is_digit(__attribute__((unused)) void *context, int32_t token)
{
    return token >= '0' && token <= '9';
}

TEST(the_first_guess_obeys_a_constraint)
{
    struct drafter drafter = drafter_new();
    struct draft_source source = source_of("variable1ab; variable_cd; variable");
    source.allows = is_digit;
    assert_string_equal(propose(&drafter, source, 1), "1ab");
}

TEST(drafting_ends_while_guesses_are_wrong_and_returns_when_they_are_right)
{
    struct drafter drafter = drafter_new();
    struct draft_source source = source_of("calculate_total; calculate");
    for (int i = 0; i < 50; i++)
        drafter_learn(&drafter, &source, '?');
    assert_string_equal(propose(&drafter, source, 1), "");
    for (int i = 0; i < 200; i++)
        drafter_learn(&drafter, &source, '_');
    assert_string_equal(propose(&drafter, source, 1), "_to");
}

TEST(drafting_ends_where_further_tokens_are_dear)
{
    struct drafter drafter = drafter_new();
    struct draft_source source = source_of("calculate_total; calculate");
    assert_string_equal(propose(&drafter, source, 16), "");
    for (int i = 0; i < 100; i++) {
        drafter_time_step(&drafter, 1, 1000);
        drafter_time_step(&drafter, 4, 4000);
    }
    assert_string_equal(propose(&drafter, source, 1), "");
    for (int i = 0; i < 1000; i++)
        drafter_time_step(&drafter, 1, 1000);
    assert_string_equal(propose(&drafter, source, 1), "_to");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_longest_match_is_continued),
        cmocka_unit_test(the_last_reply_is_a_source_too),
        cmocka_unit_test(the_first_guess_obeys_a_constraint),
        cmocka_unit_test(drafting_ends_while_guesses_are_wrong_and_returns_when_they_are_right),
        cmocka_unit_test(drafting_ends_where_further_tokens_are_dear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
