#include "finetune/check.h"
#include "lib/corpus/holes.h"
#include "lib/engine/engine.h"
#include "lib/training/memory.h"
#include "tests/support/unit.h"

#include <math.h>

static const struct model_shape shape = {.n_layers = 28,
                                         .n_embedding = 1536,
                                         .n_feed_forward = 8960,
                                         .n_heads = 12,
                                         .n_kv_heads = 2,
                                         .head_size = 128,
                                         .n_vocab = 151936,
                                         .weight_bytes = 1570 * MIB};

TEST(a_run_steps_down_no_further_than_its_budget_needs)
{
    struct err err;
    struct run_settings run = run_settings_default();
    assert_int_equal(run_fit(&shape, run_memory(&shape, &run), &run, &err), 0);
    assert_false(run.checkpointing);
    assert_int_equal(run_fit(&shape, run_memory(&shape, &run) - 1, &run, &err), 0);
    assert_true(run.checkpointing && run.row_tokens == 512);
    assert_int_equal(run_fit(&shape, run_memory(&shape, &run) - 1, &run, &err), 0);
    assert_true(run.row_tokens == 256 && run.rows_per_step == 4 && run.rank == 16);
    assert_int_equal(run_fit(&shape, GIB, &run, &err), -1);
    assert_int_equal(err.code, ERR_OUT_OF_MEMORY);
    assert_int_equal(run.row_tokens, 256);
}

TEST(the_estimate_at_step_ten_is_not_misled_by_a_slow_start)
{
    struct run_settings run = {.steps = 40};
    struct run_tally tally = {0};
    double step_ms = 0;
    while (tally.step++ < 9)
        step_ms =
            pace_step_ms(step_ms, tally.step, tally.step == 1 ? 9000 : 900 + tally.step % 2 * 200);
    struct run_status status = {0};
    pace_estimate((struct budget){&run, 1000000}, &tally, step_ms, &status);
    assert_in_range(status.eta_ms, 29000, 31000);
}

TEST(adamw_moves_by_the_rate_whatever_the_gradients_size)
{
    struct optimizer optimizer;
    struct err err;
    assert_int_equal(optimizer_init(&optimizer, (float[]){0, 1}, 2, NULL, &err), 0);
    float *values = optimizer.values->data, *gradients = optimizer.gradients->data;
    memcpy(gradients, (float[]){300, -400}, 2 * sizeof(float));
    assert_float_equal(optimizer_step(&optimizer, (struct optimizer_update){1, 0.1, 0.5}), 250, 0);
    assert_float_equal(values[0], -0.1, 1e-5);
    assert_float_equal(values[1], 1.099, 1e-5);
    assert_float_equal(*(float *)optimizer.means->data, 0.06, 1e-6); /* clipped to a norm of 1 */

    gradients[1] = NAN;
    assert_true(isnan(optimizer_step(&optimizer, (struct optimizer_update){2, 0.1, 1})));
    assert_float_equal(values[0], -0.1, 1e-5);
    optimizer_release(&optimizer);
}

TEST(the_best_check_is_kept_and_a_run_ends_a_reading_after_it)
{
    static const struct {
        double exact;
        bool is_kept, has_stalled;
    } checks[] = {{0.30, true},  {0.40, true},  {0.39, true},
                  {0.35, false}, {0.36, false}, {0.30, false, true}};
    struct run_settings run = run_settings_default();
    struct budget budget = {&run, 400000};
    struct check_record record = {0};
    struct run_tally tally = {0};
    for (size_t i = 0; i < ARRAY_LEN(checks); i++) {
        tally.step += 100;
        tally.tokens += 100000;
        assert_int_equal(check_note(&record, budget, &tally, checks[i].exact), checks[i].is_kept);
        assert_int_equal(check_has_stalled(&record, budget), checks[i].has_stalled);
        assert_false(check_is_due(&record, budget, &tally));
    }
    run.steps = 1000;
    assert_false(check_has_stalled(&record, budget));
}

TEST(holes_end_at_a_lines_end_and_never_split_a_character)
{
    const char *text = "def f(é):\n    größe = «é» + 1\n    return größe\n\nx\nlast = 1";
    uint64_t dice = 1;
    struct hole hole;
    for (int i = 0; i < 300; i++) {
        assert_true(corpus_draw_hole(text, strlen(text), 0, SIZE_MAX, i % 3, &dice, &hole));
        assert_true(hole.start < hole.end && strchr("\n", text[hole.end]));
        assert_true(text[hole.start] != ' ' && (text[hole.start] & 0xC0) != 0x80);
        assert_true(i % 3 == HOLE_BLOCK || !memchr(text + hole.start, '\n', hole.end - hole.start));
    }
    assert_false(corpus_draw_hole("a\n\n}\n", 5, 0, 5, HOLE_LINE, &dice, &hole));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_steps_down_no_further_than_its_budget_needs),
        cmocka_unit_test(the_estimate_at_step_ten_is_not_misled_by_a_slow_start),
        cmocka_unit_test(adamw_moves_by_the_rate_whatever_the_gradients_size),
        cmocka_unit_test(the_best_check_is_kept_and_a_run_ends_a_reading_after_it),
        cmocka_unit_test(holes_end_at_a_lines_end_and_never_split_a_character),
    };
    engine_start(false);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
