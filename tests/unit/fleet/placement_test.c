#include "tests/support/unit.h"
#include "tests/unit/fleet/world.h"

static struct world world;

static void begin(int64_t memory_mib)
{
    world = (struct world){.now_ms = START_MS};
    world_set_memory(&world, memory_mib * MIB);
}

static enum move move_of(const struct claim *claim)
{
    return world.decisions[claim - world.claims].move;
}

static struct claim *wanted(int64_t weight_mib)
{
    struct claim *claim = world_add(&world, weight_mib);
    claim->wanted = true;
    return claim;
}

static struct claim *load(struct claim *claim, int64_t used_ago_ms)
{
    world_decide(&world);
    assert_int_equal(move_of(claim), MOVE_LOAD);
    claim->plan = world.decisions[claim - world.claims].fit.plan;
    claim->residence = RESIDENCE_SERVING;
    claim->wanted = false;
    claim->last_used_ms = world.now_ms - used_ago_ms;
    return claim;
}

static size_t count_costs(const struct claim *claim, const struct plan *plan)
{
    struct plan_note notes[PLAN_MAX_NOTES];
    return claim_costs(claim, plan, notes);
}

TEST(nothing_to_do_needs_no_timer)
{
    begin(8000);
    struct claim *model = load(wanted(1000), 0);
    assert_true(world_decide(&world) == NEVER);
    assert_int_equal(move_of(model), MOVE_NONE);
}

TEST(the_least_recently_used_leaves_and_is_reaped_first)
{
    begin(7800);
    struct claim *recent = load(wanted(2000), 10), *old = load(wanted(2000), 30);
    struct claim *middle = load(wanted(2000), 20), *newcomer = wanted(2000);
    world_decide(&world);
    assert_int_equal(move_of(old), MOVE_EVICT);
    assert_int_equal(move_of(recent), MOVE_NONE);
    assert_int_equal(move_of(middle), MOVE_NONE);
    assert_int_equal(move_of(newcomer), MOVE_AWAIT_EXIT);

    old->residence = RESIDENCE_LEAVING;
    world_decide(&world);
    assert_int_equal(move_of(middle), MOVE_NONE);
    assert_int_equal(move_of(newcomer), MOVE_AWAIT_EXIT);
    old->residence = RESIDENCE_OUT;
    assert_int_equal(count_costs(newcomer, &load(newcomer, 0)->plan), 0);
}

TEST(an_old_model_too_small_to_help_is_spared)
{
    begin(6000);
    struct claim *small = load(wanted(100), 99), *large = load(wanted(4000), 1);
    wanted(4000);
    world_decide(&world);
    assert_int_equal(move_of(small), MOVE_NONE);
    assert_int_equal(move_of(large), MOVE_EVICT);
}

TEST(busy_and_pinned_models_stay)
{
    begin(3000);
    struct claim *holder = load(wanted(2000), 0), *newcomer = wanted(2000);
    holder->busy = true;
    world_decide(&world);
    assert_int_equal(move_of(holder), MOVE_NONE);
    assert_int_equal(move_of(newcomer), MOVE_AWAIT_IDLE);

    holder->busy = false;
    holder->pinned = true;
    world_decide(&world);
    assert_int_equal(move_of(holder), MOVE_NONE);
    assert_int_equal(move_of(newcomer), MOVE_REFUSE_PINNED);
    assert_contains(world.decisions[1].fit.why.message, "MiB");
}

TEST(a_request_waits_a_while_for_full_settings_then_takes_less)
{
    begin(8000);
    struct claim *holder = load(wanted(2000), 0);
    claim_has_grown(holder, &holder->plan, &holder->plan);
    world_set_memory(&world, 2 * holder->plan.host.total - holder->plan.host.host_cache - 40 * MIB);
    struct claim *newcomer = wanted(2000);
    holder->busy = newcomer->busy = true;
    newcomer->busy_since_ms = world.now_ms;
    world.now_ms = world_decide(&world);
    assert_int_equal(move_of(newcomer), MOVE_AWAIT_IDLE);
    assert_int_equal(world.now_ms, START_MS + PLACEMENT_PATIENCE_MS);
    assert_true(count_costs(newcomer, &load(newcomer, 0)->plan) > 0);
}

TEST(too_large_is_refused_but_a_busy_device_is_awaited)
{
    begin(3000);
    struct claim *huge = wanted(4000), *model = wanted(2000);
    world.capacity.usable.host_bytes = 500 * MIB;
    world_decide(&world);
    assert_int_equal(move_of(huge), MOVE_REFUSE_SIZE);
    assert_contains(world.decisions[0].fit.why.message, "3000 MiB");
    assert_int_equal(move_of(model), MOVE_AWAIT_DEVICE);
}

TEST(the_idle_time_out_spares_the_busy_and_the_pinned)
{
    begin(8000);
    struct claim *idle = load(wanted(100), 400), *busy = load(wanted(100), 5000);
    struct claim *pinned = load(wanted(100), 5000);
    idle->idle_timeout_ms = busy->idle_timeout_ms = pinned->idle_timeout_ms = 1000;
    busy->busy = pinned->pinned = true;
    assert_int_equal(world_decide(&world), START_MS + 600);
    assert_int_equal(move_of(idle), MOVE_NONE);
    world.now_ms += 600;
    world_decide(&world);
    assert_int_equal(move_of(idle), MOVE_EXPIRE);
    assert_int_equal(move_of(busy), MOVE_NONE);
    assert_int_equal(move_of(pinned), MOVE_NONE);
}

TEST(a_step_up_waits_until_memory_has_stayed_back)
{
    begin(8000);
    world.capacity.usable.host_bytes = 2120 * MIB;
    struct claim *model = load(wanted(2000), 60000);
    assert_true(count_costs(model, &model->plan) > 0);
    assert_true(world_decide(&world) == NEVER);

    for (int swing = 0; swing < 10; swing++) {
        world.capacity.usable.host_bytes = (swing % 2 ? 2120 : 8000) * MIB;
        world_decide(&world);
        world.now_ms += STEP_UP_AFTER_MS - 1;
        world_decide(&world);
        assert_int_equal(move_of(model), MOVE_NONE);
    }
    world.capacity.usable.host_bytes = 8000 * MIB;
    world.now_ms = world_decide(&world);
    model->busy = true; /* a team's model is never idle */
    world_decide(&world);
    assert_int_equal(move_of(model), MOVE_STEP_UP);
}

static struct claim *stepped_down(void)
{
    begin(8000);
    struct claim *model = load(wanted(2000), 60000);
    model->ceiling = (struct ceiling){.set = true, .until_ms = START_MS + 3600000};
    assert_true(claim_step_down(model, false, &model->ceiling.settings));
    model->residence = RESIDENCE_OUT;
    model->wanted = true;
    int64_t before = model->plan.host.total;
    assert_true(load(model, 60000)->plan.host.total < before);
    return model;
}

TEST(a_ceiling_holds_until_its_time_or_until_the_shortage_was_seen)
{
    struct claim *model = stepped_down();
    assert_int_equal(world_decide(&world), START_MS + 3600000);

    world.capacity.usable.host_bytes = 2100 * MIB;
    world_decide(&world);
    world.capacity.usable.host_bytes = 8000 * MIB;
    world.now_ms = world_decide(&world);
    assert_int_equal(world.now_ms, START_MS + STEP_UP_AFTER_MS);
    world_decide(&world);
    assert_int_equal(move_of(model), MOVE_STEP_UP);
}

TEST(the_ladder_ends_at_min_context)
{
    begin(8000);
    struct claim *model = wanted(1000);
    model->goal.context = 16384;
    model->goal.min_context = 3000;
    load(model, 0);
    struct load_settings lower;
    while (claim_step_down(model, false, &lower)) {
        struct plan plan = plan_memory(&model->shape, &lower);
        assert_true(plan.host.total < model->plan.host.total);
        model->plan = plan;
    }
    assert_int_equal(model->plan.settings.context, 3000);
}

TEST(only_the_crowded_gpu_loses_a_model)
{
    begin(64000);
    world_add_gpu(&world, "GPU-a", 6000 * MIB);
    world_add_gpu(&world, "GPU-b", 6000 * MIB);
    struct claim *claims[3];
    for (int i = 0; i < 3; i++) {
        claims[i] = wanted(4000);
        claims[i]->gpus.count = 1;
        STR_COPY(claims[i]->gpus.ids[0], i == 0 ? "GPU-a" : "gpu-B");
        if (i < 2)
            load(claims[i], 100 - i);
    }
    world_decide(&world);
    assert_int_equal(move_of(claims[0]), MOVE_NONE);
    assert_int_equal(move_of(claims[1]), MOVE_EVICT);
}

TEST(a_missing_gpu_is_never_replaced)
{
    begin(64000);
    struct claim *lost = wanted(100);
    lost->needs_gpu = true;
    world_add_gpu(&world, "GPU-integrated", 6000 * MIB);
    struct claim *named = wanted(100);
    named->gpus = (struct gpu_choice){.count = 1, .ids = {"GPU-gone"}};
    world_decide(&world);
    assert_int_equal(move_of(lost), MOVE_REFUSE_GPU);
    assert_int_equal(move_of(named), MOVE_REFUSE_GPU);
    assert_contains(world.decisions[1].fit.why.message, "GPU-gone");
    lost->gpus.cpu_only = true;
    assert_int_equal(load(lost, 0)->plan.settings.n_gpus, 0);
}

static void reload(struct claim *claim)
{
    claim->residence = RESIDENCE_OUT;
    claim->wanted = true;
    claim->approach = APPROACH_MODEST;
}

/* A 7B on a card of 24 GiB. */
static struct claim *grown(void)
{
    begin(64000);
    world_add_gpu(&world, "GPU-a", 24000 * MIB);
    struct claim *model = wanted(7000);
    model->shape.n_kv_heads = 8;
    struct plan usual;
    assert_true(claim_has_grown(model, &load(model, 60000)->plan, &usual));
    assert_int_equal(count_costs(model, &model->plan), 0);
    return model;
}

TEST(a_grown_model_shrinks_before_any_is_evicted_and_both_then_rest)
{
    struct claim *first = grown(), *second = wanted(9000);
    int slots = first->plan.settings.parallel;
    first->busy = first->pinned = true;
    world_decide(&world);
    assert_int_equal(move_of(first), MOVE_SHRINK);
    assert_int_equal(move_of(second), MOVE_AWAIT_EXIT);

    reload(first);
    world_decide(&world);
    for (size_t i = 0; i < world.count; i++) {
        struct claim *each = &world.claims[i];
        assert_int_equal(move_of(each), MOVE_LOAD);
        each->plan = world.decisions[i].fit.plan;
        each->residence = RESIDENCE_SERVING;
        assert_int_equal(count_costs(each, &each->plan), 0);
        assert_true(each->plan.settings.parallel > 10 && each->plan.settings.parallel <= slots);
    }
    assert_true(world_decide(&world) == NEVER);
}

TEST(a_model_that_fits_beside_a_grown_one_disturbs_nobody)
{
    struct claim *first = grown();
    load(wanted(100), 0);
    assert_int_equal(move_of(first), MOVE_NONE);
}

TEST(nothing_grows_into_what_a_run_awaits_and_each_growth_waits_longer)
{
    struct claim *model = grown();
    int slots = model->plan.settings.parallel;
    world.capacity.awaited =
        (struct plan){.settings = {.n_gpus = 1, .gpus = {"GPU-a"}}, .gpus[0].total = 15000 * MIB};
    reload(model);
    assert_true(load(model, 0)->plan.settings.parallel < slots);
    assert_true(world_decide(&world) == NEVER);

    world.capacity.awaited = (struct plan){0};
    assert_int_equal(world_decide(&world), START_MS + STEP_UP_AFTER_MS);
    model->n_growths = 1;
    world.now_ms = world_decide(&world);
    assert_int_equal(world.now_ms, START_MS + 4 * STEP_UP_AFTER_MS);
    world_decide(&world);
    assert_int_equal(move_of(model), MOVE_STEP_UP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_to_do_needs_no_timer),
        cmocka_unit_test(the_least_recently_used_leaves_and_is_reaped_first),
        cmocka_unit_test(an_old_model_too_small_to_help_is_spared),
        cmocka_unit_test(busy_and_pinned_models_stay),
        cmocka_unit_test(a_request_waits_a_while_for_full_settings_then_takes_less),
        cmocka_unit_test(too_large_is_refused_but_a_busy_device_is_awaited),
        cmocka_unit_test(the_idle_time_out_spares_the_busy_and_the_pinned),
        cmocka_unit_test(a_step_up_waits_until_memory_has_stayed_back),
        cmocka_unit_test(a_ceiling_holds_until_its_time_or_until_the_shortage_was_seen),
        cmocka_unit_test(the_ladder_ends_at_min_context),
        cmocka_unit_test(only_the_crowded_gpu_loses_a_model),
        cmocka_unit_test(a_missing_gpu_is_never_replaced),
        cmocka_unit_test(a_grown_model_shrinks_before_any_is_evicted_and_both_then_rest),
        cmocka_unit_test(a_model_that_fits_beside_a_grown_one_disturbs_nobody),
        cmocka_unit_test(nothing_grows_into_what_a_run_awaits_and_each_growth_waits_longer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
