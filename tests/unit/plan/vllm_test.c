#include "lib/plan/vllm.h"
#include "tests/support/unit.h"

/* Qwen2.5-Coder-32B's, and the 7B's heads. */
static const struct model_shape large = {64, 5120, 27648,  40,
                                         8,  128,  152064, .trained_context = 32768};
static const struct model_shape odd_heads = {28, 3584, 18944, 28, 4, 128, .n_vocab = 152064};
#define LARGE_PARAMETERS INT64_C(32763876352)
static const struct plan_goal goal = {.completion = true, .chat = true};

static struct plan_budget cards(int count, int64_t bytes)
{
    struct plan_budget budget = {.cores = 8, .host_bytes = 256 * GIB, .n_gpus = count};
    for (int i = 0; i < count; i++) {
        budget.gpus[i].id[0] = (char)('a' + i);
        budget.gpus[i].bytes = bytes;
    }
    return budget;
}

static int fit_on(struct plan_budget offered, bool fp8, struct plan *plan)
{
    struct err err;
    struct model_shape shape = vllm_shape(&large, LARGE_PARAMETERS, fp8);
    struct plan_budget chosen = plan_choose_gpus(&shape, &goal, &offered);
    return plan_fit(&shape, &goal, &chosen, plan, &err) < 0 ? -1 : plan->settings.n_gpus;
}

TEST(layers_are_split_as_far_as_the_heads_allow)
{
    static const struct vllm_split expected[] = {{1, 1}, {1, 1}, {2, 1}, {1, 3}, {4, 1},
                                                 {1, 5}, {2, 3}, {1, 7}, {4, 2}};
    for (int n_gpus = 0; n_gpus < (int)ARRAY_LEN(expected); n_gpus++) {
        struct vllm_split split = vllm_split_over(&odd_heads, n_gpus);
        assert_memory_equal(&split, &expected[n_gpus], sizeof split);
    }
}

TEST(it_takes_the_fewest_cards_and_never_the_cpu)
{
    struct plan plan;
    assert_int_equal(fit_on(cards(4, 45 * GIB), false, &plan), 2);
    assert_int_equal(fit_on(cards(4, 79 * GIB), true, &plan), 1);
    assert_int_equal(fit_on(cards(2, 24 * GIB), false, &plan), -1);
    assert_int_equal(fit_on(cards(1, GIB / 4), false, &plan), -1);
}

TEST(a_nearly_full_card_is_left_out)
{
    struct plan plan;
    struct plan_budget budget = cards(3, 37 * GIB);
    budget.gpus[2].bytes = 4 * GIB;
    assert_int_equal(fit_on(budget, false, &plan), 2);
    assert_true(plan.settings.context < 32768);
}

TEST(every_step_down_saves_memory_on_the_same_cards)
{
    struct model_shape shape = vllm_shape(&large, LARGE_PARAMETERS, false);
    struct plan_budget budget = cards(2, 79 * GIB);
    struct plan plan;
    struct plan_note cost;
    struct err err;
    assert_int_equal(plan_fit(&shape, &goal, &budget, &plan, &err), 0);
    plan_grow(&shape, &goal, &budget, &plan);
    assert_true(plan.settings.parallel > 64 && plan_shortfall(&plan, &budget) == 0);
    for (struct load_settings lower = plan.settings;
         plan_step_down(&shape, &goal, &lower, &cost);) {
        assert_true(plan_memory(&shape, &lower).gpu_bytes < plan.gpu_bytes);
        plan = plan_memory(&shape, &lower);
        assert_true(lower.n_gpus == 2 && lower.kv_type == KV_F16);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layers_are_split_as_far_as_the_heads_allow),
        cmocka_unit_test(it_takes_the_fewest_cards_and_never_the_cpu),
        cmocka_unit_test(a_nearly_full_card_is_left_out),
        cmocka_unit_test(every_step_down_saves_memory_on_the_same_cards),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
