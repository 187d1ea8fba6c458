/* Random histories of requests, loads, exits and other programs' use, with the rules that must hold
 * after every decision. */
#include "tests/support/dice.h"
#include "tests/support/unit.h"
#include "tests/unit/fleet/tenants.h"

#define N_HISTORIES 150
#define N_EVENTS 60

static struct world world;
static uint64_t dice;
static int times_seen[MOVE_REFUSE_GPU + 1];

static void make_world(void)
{
    world = (struct world){.now_ms = START_MS};
    size_t n_gpus = dice_roll(&dice, 3);
    world_set_memory(&world, (2000 + dice_roll(&dice, 6000)) * MIB);
    for (size_t g = 0; g < n_gpus; g++)
        world_add_gpu(&world, g ? "GPU-b" : "GPU-a", (1000 + dice_roll(&dice, 5000)) * MIB);
    for (size_t count = 2 + dice_roll(&dice, 5); count > 0; count--) {
        struct tenant *tenant = world_add(&world, 100 + dice_roll(&dice, 3000));
        tenant->goal.chat = dice_roll(&dice, 2);
        tenant->goal.min_context = dice_roll(&dice, 2) * 4096;
        tenant->pinned = tenant->wanted = dice_roll(&dice, 6) == 0;
        tenant->idle_timeout_ms = dice_roll(&dice, 4) == 0 ? 20000 : 0;
        if (dice_roll(&dice, 5) == 0)
            tenant->gpus = (struct gpu_choice){.count = 1, .ids = {"GPU-b"}};
    }
}

static void finish_moving(struct tenant *tenant)
{
    if (tenant->residence == RESIDENCE_LOADING) {
        tenant->residence = RESIDENCE_SERVING;
        tenant->last_used_ms = world.now_ms;
    } else if (tenant->residence == RESIDENCE_LEAVING) {
        tenant->residence = RESIDENCE_OUT;
    }
}

static void let_something_happen(void)
{
    struct tenant *tenant = &world.tenants[dice_roll(&dice, world.count)];
    size_t event = dice_roll(&dice, 8);
    world.now_ms += dice_roll(&dice, 4000);
    if (event < 3) {
        tenant->busy = !tenant->busy;
        tenant->busy_since_ms = tenant->last_used_ms = world.now_ms;
    } else if (event < 7) {
        finish_moving(tenant);
    } else {
        world.capacity.usable.host_bytes =
            world.capacity.limit.host_bytes / 4 * (1 + dice_roll(&dice, 4));
    }
    tenant->wanted |= tenant->busy && tenant->residence == RESIDENCE_OUT;
}

/* A load fits, on every device, beside all that has not been reaped. */
static void check_load(const struct tenant *tenant, const struct plan *plan)
{
    struct plan_budget room = world.capacity.usable;
    for (size_t i = 0; i < world.count; i++)
        if (world.tenants[i].residence != RESIDENCE_OUT)
            budget_subtract(&room, &world.tenants[i].plan);
    assert_int_equal(tenant->residence, RESIDENCE_OUT);
    assert_true(tenant->wanted);
    assert_true(plan->host.total <= room.host_bytes);
    for (int g = 0; g < room.n_gpus; g++) {
        const struct device_plan *part = plan_on_device(plan, room.gpus[g].id);
        assert_true(!part || part->total <= room.gpus[g].bytes);
        assert_true(!part || !tenant->gpus.count || str_eq(room.gpus[g].id, tenant->gpus.ids[0]));
    }
    assert_true(plan->settings.context >= tenant->goal.min_context);
}

static void obey(struct tenant *tenant, const struct decision *decision)
{
    times_seen[decision->move]++;
    if (decision->move == MOVE_LOAD) {
        check_load(tenant, &decision->fit.plan);
        tenant->plan = decision->fit.plan;
        tenant->residence = RESIDENCE_LOADING;
        tenant->wanted = tenant->modest = false;
    } else if (decision->move >= MOVE_EVICT && decision->move <= MOVE_STEP_UP) {
        assert_int_equal(tenant->residence, RESIDENCE_SERVING);
        assert_false(tenant->busy);
        assert_true(!tenant->pinned || decision->move == MOVE_STEP_UP);
        tenant->residence = RESIDENCE_LEAVING;
        tenant->wanted = tenant->modest = decision->move == MOVE_STEP_UP;
    }
}

static int64_t decide_and_obey(void)
{
    int64_t wake_ms = world_decide(&world);
    assert_true(wake_ms > world.now_ms);
    for (size_t i = 0; i < world.count; i++)
        obey(&world.tenants[i], &world.decisions[i]);
    return wake_ms;
}

static bool is_moving(void)
{
    for (size_t i = 0; i < world.count; i++)
        if (world.tenants[i].residence == RESIDENCE_LOADING ||
            world.tenants[i].residence == RESIDENCE_LEAVING)
            return true;
    return false;
}

/* Left alone, everything comes to rest: no flapping, no timer, and no model waiting for another. */
static void check_settles(void)
{
    for (size_t i = 0; i < world.count; i++)
        world.tenants[i].busy = false;
    for (int round = 0;; round++) {
        assert_true(round < 100);
        for (size_t i = 0; i < world.count; i++)
            finish_moving(&world.tenants[i]);
        int64_t wake_ms = decide_and_obey();
        if (is_moving())
            continue;
        if (wake_ms == NEVER)
            break;
        world.now_ms = wake_ms;
    }
    for (size_t i = 0; i < world.count; i++)
        assert_true(world.decisions[i].move == MOVE_NONE ||
                    world.decisions[i].move >= MOVE_AWAIT_DEVICE);
}

TEST(the_rules_hold_in_every_history)
{
    for (uint64_t seed = 1; seed <= N_HISTORIES; seed++) {
        dice = seed;
        make_world();
        for (int event = 0; event < N_EVENTS; event++) {
            let_something_happen();
            decide_and_obey();
        }
        check_settles();
    }
    for (size_t move = 0; move < ARRAY_LEN(times_seen); move++)
        assert_true(times_seen[move] > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rules_hold_in_every_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
