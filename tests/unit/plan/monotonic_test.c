/* Properties of the plan over seeded random models, goals and hosts. A failure names its seed. */
#include "tests/support/unit.h"
#include "tests/unit/plan/shapes.h"

#define N_SEEDS 2000

#define assert_holds(condition)                                                                    \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %d: %s", world->seed, #condition);                                      \
    } while (0)

struct world {
    int seed;
    unsigned short random[3];
    struct model_shape shape;
    struct plan_goal goal;
    struct plan_budget budget;
};

static int between(struct world *world, int low, int high)
{
    return low + (int)(nrand48(world->random) % (high - low + 1));
}

static void draw_shape(struct world *world)
{
    const struct model_shape *known[] = {&smol, &coder_7b, &mixture_30b, &mini_lm};
    struct model_shape *shape = &world->shape;
    *shape = *known[between(world, 0, 3)];
    shape->n_layers = between(world, 1, 64);
    shape->n_vocab = between(world, 300, 260000);
    shape->head_size = 16 * between(world, 2, 16);
    if (between(world, 0, 1)) {
        shape->input_bytes = shape->output_bytes = (shape->weight_bytes - shape->expert_bytes) / 5;
        shape->tied_output = between(world, 0, 1);
        shape->compute_token_bytes = between(world, 4000, 2000000);
        shape->state_bytes = between(world, 0, 1) * 20 * MIB;
    }
}

/* Budgets lie around the model's size, where the choices are hard. */
static struct world draw_world(int seed)
{
    struct world drawn = {.seed = seed, .random = {1, (unsigned short)seed, 7}}, *world = &drawn;
    draw_shape(world);
    int roles = drawn.shape.is_encoder ? 4 : between(world, 1, 4);
    int64_t percent = (drawn.shape.weight_bytes + GIB) / 100;
    drawn.goal = (struct plan_goal){roles & 1, roles & 2, roles & 4, between(world, 128, 40000), 0};
    drawn.budget.cores = between(world, 1, 64);
    drawn.budget.host_bytes = between(world, 5, 200) * percent;
    drawn.budget.n_gpus = between(world, 0, 6) % 5;
    for (int i = 0; i < drawn.budget.n_gpus; i++)
        drawn.budget.gpus[i].bytes = between(world, 1, 100) * percent;
    return drawn;
}

static void for_every_seed(void (*check)(struct world *world))
{
    for (int seed = 0; seed < N_SEEDS; seed++) {
        struct world world = draw_world(seed);
        check(&world);
    }
}

static bool needs_no_more(const struct plan *less, const struct plan *more)
{
    bool holds = less->host.total <= more->host.total;
    for (int i = 0; i < less->settings.n_gpus; i++)
        holds &= less->gpus[i].total <= more->gpus[i].total;
    return holds;
}

static void check_lower_settings(struct world *world)
{
    struct load_settings settings = plan_wanted(&world->shape, &world->goal, &world->budget);
    int *numbers[] = {&settings.context,     &settings.cache_tokens, &settings.parallel,
                      &settings.micro_batch, &settings.max_outputs,  &settings.threads};
    settings.gpu_layers = between(world, 0, settings.gpu_layers);
    for (int round = 0; round < 12; round++) {
        struct plan more = plan_memory(&world->shape, &settings);
        int *number = numbers[between(world, 0, ARRAY_LEN(numbers) - 1)];
        *number = between(world, 1, *number);
        if (settings.kv_type < KV_Q4_0 && between(world, 0, 4) == 0)
            settings.kv_type++;
        struct plan less = plan_memory(&world->shape, &settings);
        assert_holds(needs_no_more(&less, &more));
    }
}

TEST(tgi_story_asking_for_less_never_needs_more)
{
    for_every_seed(check_lower_settings);
}

static bool fits(struct world *world)
{
    struct plan plan;
    struct err err;
    bool accepted = plan_fit(&world->shape, &world->goal, &world->budget, &plan, &err) == 0;
    assert_holds(accepted == (plan_shortfall(&plan, &world->budget) == 0));
    assert_holds(plan.settings.context == MIN(world->goal.context, world->shape.trained_context));
    assert_holds(plan.settings.cache_tokens >= plan.settings.context);
    assert_holds(plan.settings.max_outputs >= plan.settings.parallel);
    return accepted;
}

static int n_fitting;

static void check_smaller_goal(struct world *world)
{
    int largest = plan_largest_context(&world->shape, &world->goal, &world->budget);
    if (!fits(world)) {
        assert_holds(largest < world->goal.context);
        return;
    }
    n_fitting++;
    world->goal.context = between(world, 128, world->goal.context);
    assert_holds(fits(world));
    world->budget.host_bytes += between(world, 0, 1000) * MIB;
    world->budget.gpus[between(world, 0, 3)].bytes += between(world, 0, 4000) * MIB;
    assert_holds(fits(world));
}

TEST(tgi_story_a_small_limit_fits_wherever_a_large_one_does)
{
    for_every_seed(check_smaller_goal);
    assert_in_range(n_fitting, N_SEEDS / 10, N_SEEDS * 9 / 10);
}

static void check_ladder(struct world *world)
{
    world->goal.min_context = between(world, 128, world->goal.context);
    struct load_settings settings = plan_wanted(&world->shape, &world->goal, &world->budget);
    int floor = MIN(world->goal.min_context, settings.context), n_steps = 0;
    struct plan above = plan_memory(&world->shape, &settings);
    for (struct plan_note cost = {""};
         plan_step_down(&world->shape, &world->goal, &settings, &cost);) {
        struct plan below = plan_memory(&world->shape, &settings);
        bool moved = settings.gpu_layers != above.settings.gpu_layers ||
                     settings.cpu_expert_layers != above.settings.cpu_expert_layers;
        if (moved) { /* to the host, from where the first GPU borrows it for large batches */
            above.host = below.host;
            above.gpus[0].total += below.gpus[0].compute - above.gpus[0].compute;
        }
        assert_holds(needs_no_more(&below, &above));
        assert_holds(settings.context >= floor && cost.text[0] && ++n_steps < 30);
        cost.text[0] = '\0';
        above = below;
    }
}

TEST(every_step_down_needs_no_more_and_says_what_it_costs)
{
    for_every_seed(check_ladder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tgi_story_asking_for_less_never_needs_more),
        cmocka_unit_test(tgi_story_a_small_limit_fits_wherever_a_large_one_does),
        cmocka_unit_test(every_step_down_needs_no_more_and_says_what_it_costs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
