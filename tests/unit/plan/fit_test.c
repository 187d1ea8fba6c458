#include "tests/support/unit.h"
#include "tests/unit/plan/shapes.h"

#include <stdio.h>

static const struct plan_goal team = {.completion = true, .chat = true};

/* A host, and GPUs named A, B and so on; their sizes end with 0. */
static struct plan_budget budget_of(int64_t host_mib, const int64_t *gpu_mib)
{
    struct plan_budget budget = {.cores = 4, .host_bytes = host_mib * MIB};
    for (; gpu_mib && *gpu_mib; gpu_mib++, budget.n_gpus++) {
        budget.gpus[budget.n_gpus].id[0] = (char)('A' + budget.n_gpus);
        budget.gpus[budget.n_gpus].bytes = *gpu_mib * MIB;
    }
    return budget;
}
#define GPUS(...) ((const int64_t[]){__VA_ARGS__, 0})

static struct plan fitted(const struct model_shape *shape, struct plan_goal goal,
                          struct plan_budget budget)
{
    struct plan plan;
    struct err err;
    if (plan_fit(shape, &goal, &budget, &plan, &err) < 0 || plan_check(&plan, &budget, &err) < 0)
        fail_msg("%s", err.message);
    return plan;
}

TEST(the_defaults_serve_eight_typists_beside_a_full_chat)
{
    struct plan_budget roomy = budget_of(16000, NULL);
    struct load_settings settings = fitted(&smol, team, roomy).settings;
    assert_int_equal(settings.context, 8192);
    assert_true(settings.parallel >= 9);
    assert_true(settings.cache_tokens >= settings.context + 8 * 1024);
    assert_true(settings.max_outputs >= 16 + settings.parallel);
    assert_true(settings.host_cache_bytes > 0);
    assert_int_equal(settings.kv_type, KV_F16);

    struct plan_note notes[PLAN_MAX_NOTES];
    struct load_settings wanted = plan_wanted(&smol, &team, &roomy);
    assert_int_equal(plan_compare(&smol, &wanted, &settings, notes), 0);
}

TEST(the_cache_is_two_values_for_each_layer_head_and_cell)
{
    struct load_settings settings = {
        .context = 4000, .cache_tokens = 4000, .parallel = 1, .micro_batch = 64};
    int64_t values = INT64_C(2) * 30 * 4096 * 3 * 64;
    assert_int_equal(plan_memory(&smol, &settings).host.kv_cache, values * 2);
    settings.kv_type = KV_Q8_0;
    assert_int_equal(plan_memory(&smol, &settings).host.kv_cache, values / 32 * 34);
}

TEST(a_small_budget_keeps_a_full_precision_cache_and_room_for_a_completion)
{
    struct load_settings settings = fitted(&smol, team, budget_of(400, NULL)).settings;
    assert_true(settings.context >= 4096 && settings.parallel >= 4);
    assert_true(settings.cache_tokens > settings.context);
    assert_int_equal(settings.kv_type, KV_F16);
}

TEST(a_context_that_was_asked_for_is_served_or_refused_with_the_figures)
{
    struct plan_goal goal = {.chat = true, .context = 32768};
    struct plan_budget budget = budget_of(8000, NULL);
    struct plan plan;
    struct err err;
    assert_int_equal(plan_fit(&coder_7b, &goal, &budget, &plan, &err), -1);
    assert_int_equal(err.code, ERR_OUT_OF_MEMORY);
    assert_contains(err.message, "on the CPU, where 8000 MiB are free");
    assert_true(plan_shortfall(&plan, &budget) > 0);

    char advice[64];
    goal.context = plan_largest_context(&coder_7b, &goal, &budget);
    snprintf(advice, sizeof(advice), "the largest that fits is %d", goal.context);
    assert_contains(err.message, advice);
    assert_int_equal(fitted(&coder_7b, goal, budget).settings.context, goal.context);
    goal.context += PLAN_MIN_CONTEXT;
    assert_int_equal(plan_fit(&coder_7b, &goal, &budget, &plan, &err), -1);

    goal = (struct plan_goal){.chat = true, .context = 32768, .min_context = 1024};
    assert_in_range(fitted(&coder_7b, goal, budget).settings.context, 1024, 32767);
}

TEST(an_encoder_reads_its_whole_context_at_once_and_has_no_cache)
{
    struct plan plan = fitted(&mini_lm, (struct plan_goal){.embedding = true, .context = 8192},
                              budget_of(1000, NULL));
    assert_true(plan.settings.embedding);
    assert_int_equal(plan.settings.context, 512);
    assert_int_equal(plan.settings.micro_batch, 512);
    assert_int_equal(plan.host.kv_cache + plan.host.host_cache, 0);
}

TEST(a_model_that_needs_two_cards_is_not_spread_over_four)
{
    struct plan_budget offered = budget_of(64000, GPUS(6000, 8000, 6000, 8000));
    struct plan_budget chosen = plan_choose_gpus(&coder_7b, &team, &offered);
    assert_int_equal(chosen.n_gpus, 2);
    assert_string_equal(chosen.gpus[0].id, "B");
    assert_string_equal(chosen.gpus[1].id, "D");
    assert_int_equal(plan_choose_gpus(&smol, &team, &offered).n_gpus, 1);
}

TEST(a_split_follows_the_room_on_each_card)
{
    struct plan plan = fitted(&coder_7b, team, budget_of(64000, GPUS(12000, 4000)));
    assert_int_equal(plan.settings.gpu_layers, 29);
    assert_true(plan.gpus[0].weights > 2 * plan.gpus[1].weights);
    assert_true(plan.gpus[1].logits > 0 && plan.gpus[0].logits == 0);
    assert_true(plan.host.weights + plan.gpus[0].weights + plan.gpus[1].weights >=
                coder_7b.weight_bytes);
}

TEST(experts_leave_the_gpu_before_any_layer_does)
{
    struct plan plan = fitted(&mixture_30b, team, budget_of(64000, GPUS(12000)));
    assert_int_equal(plan.settings.gpu_layers, 49);
    assert_in_range(plan.settings.cpu_expert_layers, 1, 47);
    assert_true(plan.gpus[0].total > 11000 * MIB);

    plan = fitted(&mixture_30b, team, budget_of(64000, GPUS(2400)));
    assert_int_equal(plan.settings.cpu_expert_layers, 48);
    assert_in_range(plan.settings.gpu_layers, 1, 48);
}

TEST(a_partial_offload_keeps_useful_settings_and_says_what_it_costs)
{
    struct plan_budget budget = budget_of(64000, GPUS(6000));
    struct load_settings settings = fitted(&coder_7b, team, budget).settings;
    assert_in_range(settings.gpu_layers, 10, 28);
    assert_true(settings.context >= 4096 && settings.kv_type != KV_Q4_0);

    struct plan_note notes[PLAN_MAX_NOTES];
    struct load_settings wanted = plan_wanted(&coder_7b, &team, &budget);
    size_t count = plan_compare(&coder_7b, &wanted, &settings, notes);
    assert_contains(notes[count - 1].text, "of 28 layers run on the CPU");
    assert_int_equal(fitted(&coder_7b, team, budget_of(64000, GPUS(300))).settings.n_gpus, 0);
}

TEST(the_ladder_goes_down_in_order_and_stops_at_min_context)
{
    static const char *const order[] = {"host cache", "micro-batch",     "at once",
                                        "KV cache",   "context of",      "experts",
                                        "layers run", "No room on a GPU"};
    struct plan_goal goal = {.completion = true, .chat = true, .min_context = 3000};
    struct plan_budget budget = budget_of(64000, GPUS(80000));
    struct load_settings settings = plan_wanted(&mixture_30b, &goal, &budget);
    size_t rung = 0;
    for (struct plan_note cost = {""}; plan_step_down(&mixture_30b, &goal, &settings, &cost);) {
        rung += !strstr(cost.text, order[rung]);
        assert_in_range(rung, 0, ARRAY_LEN(order) - 1);
        assert_contains(cost.text, order[MIN(rung, ARRAY_LEN(order) - 1)]);
    }
    assert_int_equal(rung, ARRAY_LEN(order) - 1);
    assert_int_equal(settings.context, 3000);
    assert_true(settings.cache_tokens > settings.context && settings.parallel >= 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_defaults_serve_eight_typists_beside_a_full_chat),
        cmocka_unit_test(the_cache_is_two_values_for_each_layer_head_and_cell),
        cmocka_unit_test(a_small_budget_keeps_a_full_precision_cache_and_room_for_a_completion),
        cmocka_unit_test(a_context_that_was_asked_for_is_served_or_refused_with_the_figures),
        cmocka_unit_test(an_encoder_reads_its_whole_context_at_once_and_has_no_cache),
        cmocka_unit_test(a_model_that_needs_two_cards_is_not_spread_over_four),
        cmocka_unit_test(a_split_follows_the_room_on_each_card),
        cmocka_unit_test(experts_leave_the_gpu_before_any_layer_does),
        cmocka_unit_test(a_partial_offload_keeps_useful_settings_and_says_what_it_costs),
        cmocka_unit_test(the_ladder_goes_down_in_order_and_stops_at_min_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
