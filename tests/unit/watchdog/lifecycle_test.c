#include "tests/support/unit.h"
#include "watchdog/claim.h"
#include "watchdog/lifecycle.h"
#include "watchdog/oom.h"

static struct lifecycle started(struct rules rules)
{
    struct lifecycle life = {.rules = rules};
    life.rules.stop_timeout_ms = 5000;
    lifecycle_step(&life, ON_LOAD, 0);
    lifecycle_step(&life, ON_TRIGGER, 0);
    assert_int_equal(lifecycle_step(&life, ON_CLEARED, 0), DO_SPAWN);
    return life;
}

/* Lets time run to the deadline, if there is one, and starts the job. Returns the time by then. */
static int64_t start_again(struct lifecycle *life, int64_t now_ms)
{
    if (!life->due) {
        now_ms = lifecycle_deadline(life);
        lifecycle_step(life, ON_DEADLINE, now_ms);
    }
    assert_int_equal(lifecycle_step(life, ON_CLEARED, now_ms), DO_SPAWN);
    return now_ms;
}

TEST(slow_crashes_back_off_and_end_in_a_lasting_failure)
{
    static const int64_t waits_ms[] = {0, 250, 500, 1000, 2000, 4000};
    struct lifecycle life = started((struct rules){0});
    int64_t now_ms = 0;
    for (size_t i = 0; i < ARRAY_LEN(waits_ms); i++) {
        lifecycle_step(&life, ON_PROGRESS, now_ms);
        assert_true(lifecycle_deadline(&life) == NEVER); /* loading is not being steady */
        int64_t crash_ms = now_ms + 60000;
        lifecycle_step(&life, ON_CRASH, crash_ms);
        now_ms = start_again(&life, crash_ms);
        assert_int_equal(now_ms - crash_ms, waits_ms[i]);
    }
    lifecycle_step(&life, ON_CRASH, now_ms);
    assert_int_equal(life.state, LIFE_FAILED);
    assert_true(lifecycle_deadline(&life) == NEVER);
    lifecycle_step(&life, ON_RESTART, now_ms);
    assert_true(life.due && life.crashes == 0);
}

TEST(steady_running_forgets_crashes)
{
    struct lifecycle life = started((struct rules){0});
    lifecycle_step(&life, ON_SUCCESS, 10);
    start_again(&life, 10);
    lifecycle_step(&life, ON_READY, 500);
    assert_int_equal(life.crashes, 1);
    assert_int_equal(lifecycle_deadline(&life), 500 + STEADY_MS);
    lifecycle_step(&life, ON_DEADLINE, 500 + STEADY_MS);
    assert_int_equal(life.crashes, 0);
    assert_true(lifecycle_deadline(&life) == NEVER);
}

TEST(an_essential_job_that_can_start_is_never_given_up)
{
    struct lifecycle life = started((struct rules){.essential = true});
    int64_t now_ms = 0;
    for (int i = 0; i < 3 * CRASH_LIMIT; i++) {
        lifecycle_step(&life, ON_READY, now_ms);
        lifecycle_step(&life, ON_CRASH, now_ms);
        now_ms = start_again(&life, now_ms);
    }
    lifecycle_step(&life, ON_REFUSAL, now_ms);
    assert_int_equal(life.state, LIFE_FAILED);
}

TEST(a_stall_is_time_without_progress)
{
    struct lifecycle life = started((struct rules){.stall_timeout_ms = 2000});
    for (int64_t now_ms = 0; now_ms <= 20000; now_ms += 1000) {
        lifecycle_step(&life, ON_PROGRESS, now_ms);
        assert_int_equal(lifecycle_deadline(&life), now_ms + 2000);
    }
    lifecycle_step(&life, ON_IDLE, 21000);
    assert_true(lifecycle_deadline(&life) == NEVER);
    lifecycle_step(&life, ON_PROGRESS, 90000);
    assert_int_equal(lifecycle_step(&life, ON_DEADLINE, 92000), DO_KILL);
    lifecycle_step(&life, ON_CRASH, 92001);
    assert_true(life.due && life.crashes == 1);
}

TEST(a_stop_escalates_and_is_no_crash)
{
    struct lifecycle life = started((struct rules){0});
    assert_int_equal(lifecycle_step(&life, ON_HALT, 100), DO_TERMINATE);
    assert_int_equal(lifecycle_step(&life, ON_LOAD, 200), DO_NOTHING);
    assert_int_equal(lifecycle_deadline(&life), 5100);
    assert_int_equal(lifecycle_step(&life, ON_DEADLINE, 5100), DO_KILL);
    lifecycle_step(&life, ON_REFUSAL, 5101);
    assert_true(life.due && life.crashes == 0);
}

TEST(a_period_runs_from_start_to_start_and_never_cuts_a_run_short)
{
    struct lifecycle life = started((struct rules){POLICY_PERIODIC, .restart_every_ms = 3000});
    lifecycle_step(&life, ON_SUCCESS, 700);
    assert_int_equal(start_again(&life, 700), 3000);
    lifecycle_step(&life, ON_CRASH, 3100);
    assert_int_equal(start_again(&life, 3100), 6000);
    lifecycle_step(&life, ON_READY, 6000);
    assert_int_equal(lifecycle_step(&life, ON_DEADLINE, 99000), DO_NOTHING);
}

TEST(restart_every_recycles_a_job_that_stays_on)
{
    struct lifecycle life = started((struct rules){.restart_every_ms = 3000});
    lifecycle_step(&life, ON_READY, 10);
    assert_int_equal(lifecycle_step(&life, ON_DEADLINE, lifecycle_deadline(&life)), DO_TERMINATE);
    lifecycle_step(&life, ON_CRASH, 3001);
    assert_true(life.due && life.crashes == 0);
}

TEST(an_interrupted_single_shot_stays_stopped)
{
    struct lifecycle life = started((struct rules){.policy = POLICY_SINGLE_SHOT});
    lifecycle_step(&life, ON_INTERRUPT, 10);
    lifecycle_step(&life, ON_SUCCESS, 20);
    assert_int_equal(life.state, LIFE_STOPPED);
}

/* Whatever comes in whatever order, there is at most one process, it is never forgotten, and a
 * deadline that is served does not stay in the past for good. This also reaches every cell. */
TEST(no_order_of_events_confuses_it)
{
    bool visited[N_LIFE_STATES][N_LIFE_EVENTS] = {0};
    unsigned seed = 1;
    for (int round = 0; round < 600; round++) {
        struct lifecycle life = {.rules = {round % N_POLICIES, round % 5 == 0, round % 7 == 0, 9000,
                                           round % 4 * 1000, 500}};
        bool alive = false;
        for (int64_t now_ms = 0; now_ms < 300000; now_ms += rand_r(&seed) % 1000) {
            enum life_event event = rand_r(&seed) % 3 ? rand_r(&seed) % N_LIFE_EVENTS : ON_CLEARED;
            visited[life.state][event] = true;
            enum life_action action = lifecycle_step(&life, event, now_ms);
            assert_true(action == DO_NOTHING || alive == (action != DO_SPAWN));
            alive = action == DO_SPAWN || (alive && event < ON_SUCCESS);
            assert_int_equal(lifecycle_has_process(&life), alive);
            assert_true(!life.due || life.state == LIFE_WAITING);
            for (int served = 0; lifecycle_deadline(&life) <= now_ms; served++) {
                assert_in_range(served, 0, 3);
                lifecycle_step(&life, ON_DEADLINE, now_ms);
            }
        }
    }
    for (int cell = 0; cell < N_LIFE_STATES * N_LIFE_EVENTS; cell++)
        assert_true(visited[cell / N_LIFE_EVENTS][cell % N_LIFE_EVENTS]);
}

TEST(claims_conflict_unless_both_share)
{
    char *first[] = {"0", "GPU-AB", NULL}, *second[] = {"GPU-ab", NULL}, *third[] = {"1", NULL};
    struct claim whole = {.gpus = first}, shared = {second, .shared = true};
    struct claim low = {second, .low_priority = true};
    const char *gpu;
    assert_int_equal(claim_judge(whole, (struct claim){.gpus = third}, &gpu), CLAIM_FREE);
    assert_int_equal(claim_judge(whole, (struct claim){0}, &gpu), CLAIM_FREE);
    assert_int_equal(claim_judge(shared, shared, &gpu), CLAIM_FREE);
    assert_int_equal(claim_judge(shared, whole, &gpu), CLAIM_WAIT);
    assert_int_equal(claim_judge(low, low, &gpu), CLAIM_WAIT);
    assert_int_equal(claim_judge(whole, low, &gpu), CLAIM_EVICT);
    assert_string_equal(gpu, "GPU-AB");
}

TEST(an_oom_kill_explains_one_exit_and_only_while_it_is_fresh)
{
    struct oom_ledger ledger = {0};
    assert_false(oom_ledger_charge(&ledger, (struct oom_exit){3, 3, 10000, true}));
    assert_false(oom_ledger_charge(&ledger, (struct oom_exit){3, 4, 20000, false}));
    assert_true(oom_ledger_charge(&ledger, (struct oom_exit){3, 4, 20100, true}));
    assert_false(oom_ledger_charge(&ledger, (struct oom_exit){3, 4, 20200, true}));
    assert_false(oom_ledger_charge(&ledger, (struct oom_exit){4, 5, 30000, false}));
    assert_false(oom_ledger_charge(&ledger, (struct oom_exit){3, 5, 40000, true}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slow_crashes_back_off_and_end_in_a_lasting_failure),
        cmocka_unit_test(steady_running_forgets_crashes),
        cmocka_unit_test(an_essential_job_that_can_start_is_never_given_up),
        cmocka_unit_test(a_stall_is_time_without_progress),
        cmocka_unit_test(a_stop_escalates_and_is_no_crash),
        cmocka_unit_test(a_period_runs_from_start_to_start_and_never_cuts_a_run_short),
        cmocka_unit_test(restart_every_recycles_a_job_that_stays_on),
        cmocka_unit_test(an_interrupted_single_shot_stays_stopped),
        cmocka_unit_test(no_order_of_events_confuses_it),
        cmocka_unit_test(claims_conflict_unless_both_share),
        cmocka_unit_test(an_oom_kill_explains_one_exit_and_only_while_it_is_fresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
