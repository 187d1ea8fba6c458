#include "tests/support/unit.h"
#include "webgui/records/acceptance.h"

#define ABOVE "def total(items):\r\n    "

static struct offer last;
static int n_offered, n_kept;

static int start(void **state)
{
    (void)state;
    last = (struct offer){0};
    return n_offered = n_kept = 0;
}

static void ask(int64_t now_ms, const char *prefix, const char *answer, bool answered)
{
    struct offering offering = {0};
    n_kept += offering_begin(&offering, &last, prefix, now_ms);
    offering_add_text(&offering, answer);
    n_offered += offering_end(&offering, &last, answered, now_ms);
}

#define assert_counts(offered, kept)                                                               \
    assert_int_equal(100 * n_offered + n_kept, 100 * (offered) + (kept))

TEST(accepted_once_whatever_the_white_space)
{
    ask(1000, ABOVE, "return sum(items)\n    pass", true);
    ask(2000, "total(items):\n", "", true);
    ask(3000, ABOVE "\treturn  sum(items)\r\n\r\nx", "", true);
    ask(4000, ABOVE "\treturn  sum(items)\r\n\r\nxy", "", true);
    assert_counts(1, 1);
}

TEST(other_text_or_another_place_is_no_acceptance)
{
    ask(1000, ABOVE, "return sum(items)", true);
    ask(2000, ABOVE "return len(items)", "", true);
    ask(3000, "def other():\n    return sum(items)", "", true);
    ask(2 * ACCEPTANCE_LATEST_MS, ABOVE "return sum(items)", "", true);
    assert_counts(1, 0);
}

TEST(typing_it_out_is_one_offer_and_no_acceptance)
{
    const char *line = "return sum(items)";
    for (int n = 0; n <= (int)strlen(line); n++) {
        char *prefix = xasprintf(ABOVE "%.*s", n, line);
        ask(INT64_C(1000) * (n + 1), prefix, line + n, true);
        free(prefix);
    }
    assert_counts(1, 0);
}

TEST(a_plugins_look_ahead_is_neither)
{
    ask(1000, ABOVE, "count = 0", true);
    ask(1100, ABOVE "count = 0", "\n    for item in items:", true);
    assert_counts(1, 0);
    ask(3000, ABOVE "count = 0\n    for item in items:", "", true);
    assert_counts(1, 1);
}

TEST(a_stopped_stream_counts_once_it_has_a_line)
{
    ask(1000, ABOVE, "return su", false);
    assert_counts(0, 0);
    ask(2000, ABOVE, "\n    return sum(items)\n  ", false);
    assert_counts(1, 0);
}

TEST(a_repeated_line_proves_nothing)
{
#define LINE "check_that_all_is_well(the_thing, 1);\n"
    ask(1000, LINE LINE, LINE, true);
    ask(2000, LINE LINE "x", "", true);
    assert_counts(0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(accepted_once_whatever_the_white_space, start),
        cmocka_unit_test_setup(other_text_or_another_place_is_no_acceptance, start),
        cmocka_unit_test_setup(typing_it_out_is_one_offer_and_no_acceptance, start),
        cmocka_unit_test_setup(a_plugins_look_ahead_is_neither, start),
        cmocka_unit_test_setup(a_stopped_stream_counts_once_it_has_a_line, start),
        cmocka_unit_test_setup(a_repeated_line_proves_nothing, start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
