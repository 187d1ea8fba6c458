#include "tests/support/unit.h"

#include "webgui/tuning/run.h"

TEST(a_long_history_is_averaged_and_an_unfinished_line_is_left_out)
{
    struct buf lines = {0}, text = {0};
    for (int step = 1; step <= 5; step++)
        buf_printf(&lines, "{\"step\": %d, \"loss\": %d}\n", step, 2 * step);
    buf_add_str(&lines, "{\"step\": 5, \"exact\": 0.5}\n{\"step\": 6, \"lo");
    struct json *checks = json_new_array(), *points = run_history_points(lines.data, 2, checks);
    json_print(&text, points);
    assert_string_equal(text.data, "[{\"step\":3,\"loss\":4},{\"step\":5,\"loss\":9}]");
    assert_int_equal(json_count(checks), 1);
    json_free(checks);
    json_free(points);
    buf_release(&lines);
    buf_release(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_history_is_averaged_and_an_unfinished_line_is_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
