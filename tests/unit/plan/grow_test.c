/* What a plan takes of memory that is to spare. */
#include "tests/support/unit.h"
#include "tests/unit/plan/shapes.h"

static const struct plan_goal both = {.completion = true, .chat = true};

static struct plan grown(const struct model_shape *shape, struct plan_budget budget)
{
    struct plan plan;
    struct err err;
    assert_int_equal(plan_fit(shape, &both, &budget, &plan, &err), 0);
    plan_grow(shape, &both, &budget, &plan);
    assert_int_equal(plan_shortfall(&plan, &budget), 0);
    return plan;
}

static struct plan_budget card(int64_t bytes)
{
    return (struct plan_budget){16, 128 * GIB, .n_gpus = 1, {{"GPU-0", bytes}}};
}

TEST(a_large_card_keeps_a_large_team_warm_in_separate_slots)
{
    struct plan plan = grown(&coder_7b, card(79 * GIB));
    assert_true(plan.settings.separate);
    assert_in_range(plan.settings.short_slots, 64, 128);
    assert_in_range(plan.settings.parallel - plan.settings.short_slots, 8, 16);
    assert_int_equal(plan.settings.micro_batch, 2048);
    assert_in_range(plan.gpu_bytes, 40 * GIB, 72 * GIB);
    assert_true(plan.settings.host_cache_bytes > 0);
    assert_in_range(grown(&coder_7b, card(23 * GIB)).settings.short_slots, 16, 32);
}

TEST(a_card_whose_slots_share_cells_never_swaps)
{
    struct plan plan = grown(&coder_7b, card(14 * GIB));
    assert_false(plan.settings.separate || load_settings_swap(&plan.settings));
    assert_int_equal(plan.settings.parallel, 18);
    assert_int_equal(plan.settings.host_cache_bytes, 0);
}

TEST(a_card_has_room_for_an_adapter)
{
    struct plan plan = grown(&coder_7b, card(14 * GIB));
    assert_int_equal(plan.settings.adapter_bytes, 40370176 * 4); /* PEFT's count at rank 16 */
    plan.settings.adapter_bytes = 0;
    assert_int_equal(plan.gpu_bytes - plan_memory(&coder_7b, &plan.settings).gpu_bytes,
                     40370176 * 4);
}

TEST(a_cpu_grows_with_its_cores)
{
    assert_int_equal(grown(&smol, (struct plan_budget){2, 16 * GIB}).settings.parallel, 18);
    assert_int_equal(grown(&smol, (struct plan_budget){16, 16 * GIB}).settings.parallel, 66);
    assert_int_equal(grown(&smol, (struct plan_budget){16, GIB}).settings.parallel, 10);
}

TEST(more_memory_never_gives_less)
{
    const struct model_shape *shapes[] = {&smol, &coder_7b, &mixture_30b};
    for (size_t i = 0; i < ARRAY_LEN(shapes); i++) {
        struct load_settings last = {0};
        for (int64_t bytes = shapes[i]->weight_bytes + 4 * GIB; bytes < 140 * GIB;
             bytes += 256 * MIB) {
            struct load_settings next = grown(shapes[i], card(bytes)).settings;
            assert_true(next.parallel >= last.parallel && next.micro_batch >= last.micro_batch);
            assert_true(next.cache_tokens >= last.cache_tokens && next.context >= last.context);
            last = next;
        }
        assert_in_range(last.parallel, 100, 144);
    }
}

TEST(the_first_step_down_gives_back_the_growth_alone)
{
    struct plan_budget budget = card(79 * GIB);
    struct load_settings settings = grown(&coder_7b, budget).settings;
    struct plan_note note;
    assert_true(plan_step_down(&coder_7b, &both, &settings, &note));
    struct load_settings wanted = plan_wanted(&coder_7b, &both, &budget);
    assert_int_equal(plan_memory(&coder_7b, &settings).gpu_bytes,
                     plan_memory(&coder_7b, &wanted).gpu_bytes);
    assert_non_null(strstr(note.text, "10 requests at once"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_card_keeps_a_large_team_warm_in_separate_slots),
        cmocka_unit_test(a_card_whose_slots_share_cells_never_swaps),
        cmocka_unit_test(a_card_has_room_for_an_adapter),
        cmocka_unit_test(a_cpu_grows_with_its_cores),
        cmocka_unit_test(more_memory_never_gives_less),
        cmocka_unit_test(the_first_step_down_gives_back_the_growth_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
