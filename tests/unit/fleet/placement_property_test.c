/* Random histories of requests, loads, exits and other programs' use, with the rules that must hold
 * after every decision. */
#include "tests/support/dice.h"
#include "tests/support/unit.h"
#include "tests/unit/fleet/world.h"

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
        struct claim *claim = world_add(&world, 100 + dice_roll(&dice, 3000));
        claim->goal.chat = dice_roll(&dice, 2);
        claim->goal.min_context = dice_roll(&dice, 2) * 4096;
        claim->pinned = claim->wanted = dice_roll(&dice, 6) == 0;
        claim->idle_timeout_ms = dice_roll(&dice, 4) == 0 ? 20000 : 0;
        if (dice_roll(&dice, 5) == 0)
            claim->gpus = (struct gpu_choice){.count = 1, .ids = {"GPU-b"}};
    }
}

static void finish_moving(struct claim *claim)
{
    if (claim->residence == RESIDENCE_LOADING) {
        claim->residence = RESIDENCE_SERVING;
        claim->last_used_ms = world.now_ms;
    } else if (claim->residence == RESIDENCE_LEAVING) {
        claim->residence = RESIDENCE_OUT;
    }
}

static void let_something_happen(void)
{
    struct claim *claim = &world.claims[dice_roll(&dice, world.count)];
    size_t event = dice_roll(&dice, 8);
    world.now_ms += dice_roll(&dice, 4000);
    if (event < 3) {
        claim->busy = !claim->busy;
        claim->busy_since_ms = claim->last_used_ms = world.now_ms;
    } else if (event < 7) {
        finish_moving(claim);
    } else {
        world.capacity.usable.host_bytes =
            world.capacity.limit.host_bytes / 4 * (1 + dice_roll(&dice, 4));
    }
    claim->wanted |= claim->busy && claim->residence == RESIDENCE_OUT;
    if (claim->residence == RESIDENCE_OUT && dice_roll(&dice, 8) == 0)
        claim->approach = APPROACH_SPARE;
}

/* A load fits, on every device, beside all that has not been reaped. */
static void check_load(const struct claim *claim, const struct plan *plan)
{
    struct plan_budget room = world.capacity.usable;
    for (size_t i = 0; i < world.count; i++)
        if (world.claims[i].residence != RESIDENCE_OUT)
            budget_subtract(&room, &world.claims[i].plan);
    assert_int_equal(claim->residence, RESIDENCE_OUT);
    assert_true(claim->wanted);
    assert_true(plan->host.total <= room.host_bytes);
    for (int g = 0; g < room.n_gpus; g++) {
        const struct device_plan *part = plan_on_device(plan, room.gpus[g].id);
        assert_true(!part || part->total <= room.gpus[g].bytes);
        assert_true(!part || !claim->gpus.count || str_eq(room.gpus[g].id, claim->gpus.ids[0]));
    }
    assert_true(plan->settings.context >= claim->goal.min_context);
}

static void obey(struct claim *claim, const struct decision *decision)
{
    times_seen[decision->move]++;
    if (decision->move == MOVE_LOAD) {
        check_load(claim, &decision->fit.plan);
        claim->plan = decision->fit.plan;
        claim->residence = RESIDENCE_LOADING;
        claim->wanted = false;
        claim->approach = APPROACH_USUAL;
    } else if (decision->move >= MOVE_EVICT && decision->move <= MOVE_STEP_UP) {
        bool returns = decision->move >= MOVE_SHRINK;
        assert_true(claim->residence == RESIDENCE_SERVING ||
                    (claim->residence == RESIDENCE_LOADING && decision->move == MOVE_SHRINK));
        assert_true(returns || (!claim->busy && !claim->pinned));
        claim->residence = RESIDENCE_LEAVING;
        claim->wanted = returns;
        claim->approach = returns ? APPROACH_MODEST : APPROACH_USUAL;
    }
}

static int64_t decide_and_obey(void)
{
    int64_t wake_ms = world_decide(&world);
    assert_true(wake_ms > world.now_ms);
    for (size_t i = 0; i < world.count; i++)
        obey(&world.claims[i], &world.decisions[i]);
    return wake_ms;
}

static bool is_moving(void)
{
    for (size_t i = 0; i < world.count; i++)
        if (world.claims[i].residence == RESIDENCE_LOADING ||
            world.claims[i].residence == RESIDENCE_LEAVING)
            return true;
    return false;
}

/* Left alone, everything comes to rest: no flapping, no timer, and no model waiting for another. */
static void check_settles(void)
{
    for (size_t i = 0; i < world.count; i++)
        world.claims[i].busy = false;
    for (int round = 0;; round++) {
        assert_true(round < 100);
        for (size_t i = 0; i < world.count; i++)
            finish_moving(&world.claims[i]);
        int64_t wake_ms = decide_and_obey();
        if (is_moving())
            continue;
        if (wake_ms == NEVER)
            break;
        world.now_ms = wake_ms;
    }
    for (size_t i = 0; i < world.count; i++)
        assert_true(world.decisions[i].move == MOVE_NONE ||
                    world.decisions[i].move >= MOVE_AWAIT_ROOM);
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
