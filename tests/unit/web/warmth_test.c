#include "tests/support/unit.h"
#include "webgui/queue/warmth.h"

#define CAPACITY 64

/* Keeps a worker as full of newcomers as it admits, and gives how many it reads at once in the end.
 * A prompt takes `alone_ms`, and `each_ms` more for every other that is being read. */
static int settle(int64_t alone_ms, int64_t each_ms)
{
    struct warmth warmth = {0};
    struct reading readings[400] = {0};
    int n_begun = 0, most = 0;
    for (int n_read = 0; n_read < 300; n_read++) {
        for (; warmth_admits(&warmth, PROMPT_COLD, CAPACITY); n_begun++)
            readings[n_begun] = warmth_begin(&warmth, n_begun + 1, CAPACITY, 0);
        most = n_read < 200 ? 0 : MAX(most, warmth.n_reading);
        warmth_finish(&warmth, &readings[n_read], alone_ms + each_ms * readings[n_read].n_others);
    }
    warmth_release(&warmth);
    return most;
}

TEST(newcomers_are_admitted_as_fast_as_the_worker_reads_them)
{
    assert_in_range(settle(5000, 5000), 1, 3);       /* a large model on a CPU */
    assert_in_range(settle(300, 300), 2, 7);         /* a small one */
    assert_int_equal(settle(40, 5), CAPACITY - 1);   /* a GPU */
    assert_int_equal(settle(1500, 0), CAPACITY - 1); /* a distant endpoint */
}

TEST(a_prompt_that_was_begun_goes_before_a_new_one)
{
    struct warmth warmth = {0};
    struct reading begun = warmth_begin(&warmth, 1, CAPACITY, 0);
    assert_false(warmth_admits(&warmth, warmth_find(&warmth, 1), CAPACITY));
    warmth_abandon(&warmth, &begun);
    for (uint64_t key = 2; warmth_admits(&warmth, PROMPT_COLD, CAPACITY); key++)
        warmth_begin(&warmth, key, CAPACITY, 0);
    assert_true(warmth_admits(&warmth, warmth_find(&warmth, 1), CAPACITY));
    warmth_release(&warmth);
}

TEST(whoever_keeps_typing_stays_warm_and_the_rest_are_forgotten)
{
    struct warmth warmth = {0};
    for (uint64_t key = 1; key < 20; key++) {
        struct reading reading = warmth_begin(&warmth, key, 3, 0);
        warmth_finish(&warmth, &reading, 1);
        assert_int_equal(warmth_begin(&warmth, 1, 3, 0).key, 0);
    }
    assert_int_equal(warmth_find(&warmth, 18), PROMPT_WARM);
    assert_int_equal(warmth_find(&warmth, 17), PROMPT_COLD);
    warmth_release(&warmth);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(newcomers_are_admitted_as_fast_as_the_worker_reads_them),
        cmocka_unit_test(a_prompt_that_was_begun_goes_before_a_new_one),
        cmocka_unit_test(whoever_keeps_typing_stays_warm_and_the_rest_are_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
