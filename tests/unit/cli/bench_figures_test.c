#include "tests/support/unit.h"

#include "cli/bench_figures.h"

TEST(first_requests_are_summed_up_apart_from_later_ones)
{
    struct bench_samples samples = {0};
    for (int ms = 100; ms >= 1; ms--)
        *ARRAY_PUSH(samples.items, samples.count) =
            (struct bench_sample){.ms = ms, .exact = ms <= 51};
    *ARRAY_PUSH(samples.items, samples.count) =
        (struct bench_sample){.ms = 1000, .is_first = true, .blank = true, .skipped = true};
    *ARRAY_PUSH(samples.items, samples.count) =
        (struct bench_sample){.ms = 2110, .is_first = true, .overdue = true};

    struct json *figures = json_new_object();
    struct buf text = {0};
    bench_figures_set(figures, &samples);
    json_print(&text, figures);
    assert_string_equal(buf_str(&text),
                        "{\"requests\":102,\"suggestions\":100,\"skipped\":1,"
                        "\"mean_ms\":80,\"p95_ms\":96,\"first_p50_ms\":1555,"
                        "\"later_mean_ms\":50.5,\"later_p50_ms\":50.5,\"later_p95_ms\":95,"
                        "\"exact_percent\":50}");
    buf_release(&text);
    json_free(figures);
    free(samples.items);
}

TEST(a_lucky_run_past_a_slow_one_does_not_count)
{
    const char *text = "[{\"typists\":1,\"later_p95_ms\":90},{\"typists\":2,\"later_p95_ms\":100},"
                       "{\"typists\":4,\"later_p95_ms\":300},{\"typists\":8,\"later_p95_ms\":99}]";
    struct err err;
    struct json *runs = json_parse(text, strlen(text), &err);
    assert_int_equal(bench_typists_served(runs, 89), 0);
    assert_int_equal(bench_typists_served(runs, 100), 2);
    assert_int_equal(bench_typists_served(runs, 300), 8);
    json_free(runs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(first_requests_are_summed_up_apart_from_later_ones),
        cmocka_unit_test(a_lucky_run_past_a_slow_one_does_not_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
