/* Random limits, arrivals, cancellations, drafts and abandoned steps. The simulated worker checks
 * every step; here every job that is not cancelled must finish, and each step must be fair. */
#include "tests/support/dice.h"
#include "tests/support/simulated_worker.h"
#include "tests/support/unit.h"

#define N_SEEDS 300
#define N_JOBS 10
#define N_ARRIVALS 30
#define LONGEST_WAIT_STEPS 32

static struct simulated_worker worker;
static struct simulated_job jobs[N_JOBS];
static uint64_t dice;
static int failing_seed;

static int between(int low, int high)
{
    return low + (int)dice_roll(&dice, high - low + 1);
}

static bool one_in(int n)
{
    return between(1, n) == 1;
}

static void start_worker(void)
{
    struct scheduler_limits limits = {.batch_tokens = between(1, 80),
                                      .batch_outputs = between(1, 20),
                                      .brisk_chunk = between(1, 80)};
    int context = between(8, 160);
    struct cache_limits cache = {
        .layout = one_in(3)
                      ? simulated_separate(between(1, 3), context, between(0, 6),
                                           between(4, MIN(context - 1, 80)))
                      : simulated_shared(between(1, 6), context + (one_in(3) ? 0 : between(0, 300)),
                                         context),
        .host_bytes = one_in(3) ? 0 : between(1, 6000),
        .whole_only = one_in(8)};
    limits.is_paced = one_in(cache.layout.separate ? 1 : 4);
    simulated_init(&worker, limits, cache);
    worker.step_us = between(0, 8000);
    worker.token_us = between(0, 500);
    for (int i = 0; i < N_JOBS; i++)
        jobs[i].done = true;
}

static void add_job(struct simulated_job *job)
{
    int context = scheduler_longest_context(&worker.scheduler), n_prompt = between(1, context - 1);
    int n_wanted = between(1, one_in(4) ? context - n_prompt : MIN(context - n_prompt, 8));
    simulated_job_init(job, one_in(3) ? "one" : "two",
                       one_in(3) ? PRIORITY_CHAT : PRIORITY_COMPLETION, between(1, 4), n_prompt,
                       n_wanted);
    if (one_in(3))
        job->tokens[between(0, n_prompt - 1)] = between(0, 2);
    if (one_in(10))
        job->sequence.first_output = 0;
    job->sequence.adapter = one_in(4) ? "tuned" : NULL;
    scheduler_add(&worker.scheduler, &job->sequence);
}

static void guess(struct simulated_job *job)
{
    struct sequence *sequence = &job->sequence;
    sequence->n_draft = between(0, 5);
    for (int i = 0, at = sequence->text.n_tokens; i < sequence->n_draft; i++, at++)
        sequence->draft[i] = job->tokens[at] = simulated_next_token(job->tokens, at) ^ one_in(4);
}

static void check_fairness(const struct step *step)
{
    const struct scheduler *scheduler = &worker.scheduler;
    for (int i = 1; i < step->n_parts; i++)
        assert_true(str_eq(step->parts[i].sequence->adapter, step->parts[0].sequence->adapter));
    const struct cache_layout *layout = &scheduler->cache.limits.layout;
    const struct slot_pool *usual = &layout->pools[layout->n_pools - 1];
    int n_background_slots = 0;
    enum task_priority rank = PRIORITY_COMPLETION;
    LIST_EACH (sequence, &scheduler->sequences, struct sequence, link) {
        assert_true(sequence->priority >= rank);
        assert_in_range(sequence->n_steps_passed_over, 0, LONGEST_WAIT_STEPS);
        rank = sequence->priority;
        n_background_slots += sequence->slot >= usual->first_slot && rank != PRIORITY_COMPLETION;
    }
    assert_in_range(n_background_slots, 0, MAX(usual->n_slots - 1, 1));
}

static void take_step(void)
{
    for (int i = 0; i < N_JOBS; i++) {
        if (!jobs[i].done && one_in(3))
            guess(&jobs[i]);
    }
    worker.restores_fail = one_in(20);
    const struct step *step = simulated_plan(&worker);
    check_fairness(step);
    if (step->may_abandon && one_in(3))
        scheduler_abandon_step(&worker.scheduler);
    else
        simulated_compute(&worker, step);
}

static void run_scenario(void)
{
    for (int n_added = 0, n_steps = 0; n_added < N_ARRIVALS || worker.scheduler.sequences.count;
         n_steps++) {
        assert_in_range(n_steps, 0, 200000);
        struct simulated_job *job = &jobs[between(0, N_JOBS - 1)];
        if (job->done && n_added < N_ARRIVALS && one_in(4)) {
            add_job(job);
            n_added++;
        } else if (!job->done && one_in(60)) {
            scheduler_remove(&worker.scheduler, &job->sequence);
            job->done = true;
        } else if (!job->done && one_in(30)) {
            scheduler_demote(&worker.scheduler, &job->sequence, PRIORITY_CHAT);
        }
        if (worker.scheduler.sequences.count)
            take_step();
    }
    assert_int_equal(worker.scheduler.cache.n_busy_cells, 0);
}

TEST(every_job_gets_its_own_reply_within_every_limit)
{
    int n_restored = 0;
    for (failing_seed = 1; failing_seed <= N_SEEDS; failing_seed++) {
        dice = failing_seed;
        start_worker();
        run_scenario();
        n_restored += worker.n_restored;
        scheduler_release(&worker.scheduler);
    }
    assert_true(n_restored > N_SEEDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_job_gets_its_own_reply_within_every_limit)};
    int n_failed = cmocka_run_group_tests(tests, NULL, NULL);
    if (n_failed)
        print_error("with seed %d\n", failing_seed);
    return n_failed;
}
