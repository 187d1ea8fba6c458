#include "tests/support/unit.h"

#include "webgui/tuning/night.h"
#include "webgui/tuning/run_details.h"

static bool covers(const char *window, int hour, int minute)
{
    struct night night;
    struct err err;
    assert_int_equal(night_parse(window, &night, &err), 0);
    return night_covers(night, 60 * hour + minute);
}

TEST(a_window_includes_its_start_and_not_its_end)
{
    assert_true(covers("22:00-06:00", 22, 0) && covers("22:00-06:00", 0, 0));
    assert_true(covers("22:00-06:00", 5, 59) && covers("01:30-02:00", 1, 30));
    assert_false(covers("22:00-06:00", 6, 0) || covers("22:00-06:00", 21, 59));
    assert_false(covers("01:30-02:00", 2, 0) || covers("01:30-02:00", 1, 29));
}

TEST(a_bad_window_is_refused)
{
    const char *bad[] = {"", "22-06", "24:00-06:00", "22:60-06:00", "03:00-03:00", "22:00-06:00 "};
    struct night night;
    struct err err;
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_int_equal(night_parse(bad[i], &night, &err), -1);
}

TEST(a_long_history_is_averaged_and_an_unfinished_line_is_left_out)
{
    struct buf lines = {0}, text = {0};
    for (int step = 1; step <= 5; step++)
        buf_printf(&lines, "{\"step\": %d, \"loss\": %d}\n", step, 2 * step);
    buf_add_str(&lines, "{\"step\": 6, \"lo");
    struct json *points = run_history_points(lines.data, 2);
    json_print(&text, points);
    assert_string_equal(text.data, "[{\"step\":3,\"loss\":4},{\"step\":5,\"loss\":9}]");
    json_free(points);
    buf_release(&lines);
    buf_release(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_includes_its_start_and_not_its_end),
        cmocka_unit_test(a_bad_window_is_refused),
        cmocka_unit_test(a_long_history_is_averaged_and_an_unfinished_line_is_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
