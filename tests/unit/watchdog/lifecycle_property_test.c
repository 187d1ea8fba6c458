/* Seeded lives of one job, checked against what docs/jobs.md promises by an observer that sees only
 * events and actions. */
#include "tests/support/dice.h"
#include "tests/support/unit.h"
#include "watchdog/lifecycle.h"

#define N_SEEDS 3000
#define N_EVENTS 300
#define LONGEST_BACKOFF_MS 4000

struct world {
    uint64_t seed, dice;
    struct lifecycle life;
    int64_t now_ms;
    bool alive, killed, halted;
    int64_t terminated_ms, spawned_ms, suspended_ms;
    int64_t progress_ms; /* NEVER while the job says that it waits */
    int unasked_spawns;  /* since the clock last moved or anybody asked for one */
    int n_spawns;
};

#define PROMISE(world, condition)                                                                  \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %d, at %lld ms, %s: %s", (int)(world)->seed,                            \
                     (long long)(world)->now_ms, life_state_names[(world)->life.state],            \
                     #condition);                                                                  \
    } while (0)

static int64_t roll(struct world *world, size_t sides)
{
    return (int64_t)dice_roll(&world->dice, sides);
}

static struct world world_new(uint64_t seed)
{
    struct world world = {.seed = seed, .dice = seed, .halted = true};
    struct rules *rules = &world.life.rules;
    rules->policy = roll(&world, N_POLICIES);
    rules->awaits_flag = rules->policy == POLICY_WHEN_FILE_APPEARS ||
                         (rules->policy == POLICY_SINGLE_SHOT && roll(&world, 2));
    rules->essential = !roll(&world, 4);
    if (rules->policy == POLICY_PERIODIC || !roll(&world, 3))
        rules->restart_every_ms = 1 + roll(&world, 20000);
    rules->stall_timeout_ms = roll(&world, 2) * (1 + roll(&world, 8000));
    rules->stop_timeout_ms = roll(&world, 3) * 2500;
    return world;
}

static int64_t stalls_at(const struct world *world)
{
    int64_t timeout_ms = world->life.rules.stall_timeout_ms;
    int64_t since_ms = MIN(world->progress_ms, world->suspended_ms);
    return timeout_ms && since_ms != NEVER ? since_ms + timeout_ms : NEVER;
}

/* SIGKILL is due at this time: neither sooner nor later. */
static int64_t kill_due_at(const struct world *world)
{
    if (!world->alive || world->killed)
        return NEVER;
    if (world->terminated_ms == NEVER)
        return stalls_at(world);
    return world->terminated_ms + world->life.rules.stop_timeout_ms;
}

static void see_spawn(struct world *world)
{
    PROMISE(world, !world->alive && !world->halted);
    PROMISE(world, ++world->unasked_spawns <= 2);
    world->alive = true;
    world->killed = false;
    world->terminated_ms = world->suspended_ms = NEVER;
    world->spawned_ms = world->progress_ms = world->now_ms;
    world->n_spawns++;
}

static void see_action(struct world *world, enum life_action action)
{
    if (action == DO_SPAWN) {
        see_spawn(world);
    } else if (action == DO_TERMINATE) {
        PROMISE(world, world->alive && !world->killed && world->terminated_ms == NEVER);
        world->terminated_ms = world->now_ms;
    } else if (action == DO_KILL) {
        PROMISE(world, world->now_ms == kill_due_at(world));
        world->killed = true;
    }
}

static void see_event(struct world *world, enum life_event event)
{
    bool asks_for_a_run = event == ON_LOAD || event == ON_RESTART || event == ON_TRIGGER;
    if (event == ON_HALT || event == ON_LOAD || event == ON_RESTART)
        world->halted = event == ON_HALT;
    if (asks_for_a_run || event == ON_YIELD || event == ON_INTERRUPT)
        world->unasked_spawns = 0;
    if (event == ON_READY || event == ON_PROGRESS || event == ON_IDLE)
        world->progress_ms = event == ON_IDLE ? NEVER : world->now_ms;
    if (event == ON_SUSPEND || event == ON_CONTINUE)
        world->suspended_ms = event == ON_SUSPEND ? world->now_ms : NEVER;
    if (event >= ON_SUCCESS)
        world->alive = false;
}

static void check_end_of_run(struct world *world, enum life_event event, int crashes_before)
{
    const struct lifecycle *life = &world->life;
    bool was_asked = world->terminated_ms != NEVER;
    if (was_asked)
        PROMISE(world, life->crashes <= crashes_before && life->state != LIFE_FAILED);
    else if (event == ON_REFUSAL && !world->killed)
        PROMISE(world, life->state == LIFE_FAILED);
    if (life->state == LIFE_BACKOFF && life->rules.policy == POLICY_PERIODIC)
        PROMISE(world, life->alarm_ms == world->spawned_ms + life->rules.restart_every_ms);
    else if (life->state == LIFE_BACKOFF)
        PROMISE(world, life->alarm_ms - world->now_ms <= LONGEST_BACKOFF_MS);
}

/* A job that should be on is running, on its way, or has failed for all to see. */
static void check_state(struct world *world)
{
    const struct lifecycle *life = &world->life;
    enum policy policy = life->rules.policy;
    bool recurs =
        policy == POLICY_ALWAYS_ON || policy == POLICY_LOW_PRIORITY || policy == POLICY_PERIODIC;
    bool is_coming = life->due || lifecycle_deadline(life) != NEVER;
    PROMISE(world, lifecycle_has_process(life) == world->alive);
    PROMISE(world, lifecycle_deadline(life) <= kill_due_at(world));
    PROMISE(world, life->crashes < CRASH_LIMIT || life->state == LIFE_FAILED);
    if (!world->alive && world->halted)
        PROMISE(world, !is_coming);
    else if (!world->alive && recurs)
        PROMISE(world, is_coming || life->state == LIFE_FAILED);
}

static void send(struct world *world, enum life_event event)
{
    bool ends_run = world->alive && event >= ON_SUCCESS;
    int crashes_before = world->life.crashes;
    see_event(world, event);
    see_action(world, lifecycle_step(&world->life, event, world->now_ms));
    if (ends_run)
        check_end_of_run(world, event, crashes_before);
    check_state(world);
}

static void pass_time(struct world *world, int64_t ms)
{
    int64_t until_ms = world->now_ms + ms;
    for (int served = 0; lifecycle_deadline(&world->life) <= until_ms; served++) {
        PROMISE(world, served < 8);
        world->now_ms = MAX(world->now_ms, lifecycle_deadline(&world->life));
        send(world, ON_DEADLINE);
    }
    world->now_ms = until_ms;
    if (ms > 0)
        world->unasked_spawns = 0;
}

static enum life_event pick_event(struct world *world)
{
    static const enum life_event often[] = {ON_CLEARED, ON_CLEARED, ON_CRASH, ON_PROGRESS};
    enum life_event event = roll(world, 2) ? often[roll(world, ARRAY_LEN(often))]
                                           : (enum life_event)roll(world, N_LIFE_EVENTS);
    /* A job whose file has gone has no flags, and takes no requests. */
    bool cannot_happen = world->halted && (event == ON_TRIGGER || event == ON_RESTART);
    return cannot_happen || event == ON_DEADLINE ? ON_CLEARED : event;
}

TEST(every_life_keeps_the_promises)
{
    int n_spawns = 0;
    for (uint64_t seed = 1; seed <= N_SEEDS; seed++) {
        struct world world = world_new(seed);
        for (int i = 0; i < N_EVENTS; i++) {
            send(&world, pick_event(&world));
            pass_time(&world, roll(&world, 3) ? 0 : roll(&world, 6000));
        }
        n_spawns += world.n_spawns;
    }
    assert_true(n_spawns > 5 * N_SEEDS);
}

TEST(a_job_that_only_crashes_is_given_up_from_any_state)
{
    for (uint64_t seed = 1; seed <= N_SEEDS; seed++) {
        struct world world = world_new(seed);
        for (int i = 0; i < N_EVENTS / 10; i++)
            send(&world, pick_event(&world));
        int spawns_before = world.n_spawns;
        for (int round = 0; round < 3 * CRASH_LIMIT; round++) {
            send(&world, ON_CRASH);
            pass_time(&world, 60000);
            send(&world, ON_CLEARED);
        }
        PROMISE(&world, !world.alive && world.n_spawns - spawns_before <= CRASH_LIMIT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_life_keeps_the_promises),
        cmocka_unit_test(a_job_that_only_crashes_is_given_up_from_any_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
