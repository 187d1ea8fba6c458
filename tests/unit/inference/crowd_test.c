/* Many people at one worker, on a simulated clock: what each of them costs the others. */
#include "tests/support/simulated_worker.h"
#include "tests/support/unit.h"

#include <stdio.h>

#define MOST_TYPISTS 64
#define FILE_TOKENS 70
#define KEYSTROKES_PER_FILE 8
#define REPLY_TOKENS 3

static struct simulated_worker worker;
static struct simulated_job jobs[MOST_TYPISTS];
static char names[MOST_TYPISTS][8];

static void start(struct cache_layout layout, int batch_tokens, int64_t host_bytes)
{
    struct scheduler_limits limits = {.batch_tokens = batch_tokens,
                                      .batch_outputs = 64,
                                      .brisk_chunk = 32,
                                      .is_paced = layout.separate};
    simulated_init(&worker, limits, (struct cache_limits){layout, host_bytes});
}

static int release(__attribute__((unused)) void **state)
{
    scheduler_release(&worker.scheduler);
    return 0;
}

static struct simulated_job *add(int person, enum task_priority priority, int file, int n_prompt,
                                 int n_wanted)
{
    snprintf(names[person], sizeof names[person], "%d", person);
    simulated_job_init(&jobs[person], names[person], priority, file, n_prompt, n_wanted);
    scheduler_add(&worker.scheduler, &jobs[person].sequence);
    return &jobs[person];
}

static const struct step *take_step(void)
{
    const struct step *step = simulated_plan(&worker);
    simulated_compute(&worker, step);
    return step;
}

/* People who pause after each suggestion, and now and then go to another file. */
static int suggestions_in_a_minute(int n_typists)
{
    int n_asked[MOST_TYPISTS] = {0}, n_given = 0;
    int64_t due_us[MOST_TYPISTS] = {0};
    while (worker.now_us < 60000000) {
        for (int i = 0; i < n_typists; i++) {
            if (due_us[i] < 0 && jobs[i].done) {
                due_us[i] = worker.now_us + 100000;
                n_given++;
            } else if (due_us[i] >= 0 && due_us[i] <= worker.now_us) {
                due_us[i] = -1;
                add(i, PRIORITY_COMPLETION, n_asked[i] / KEYSTROKES_PER_FILE,
                    FILE_TOKENS + n_asked[i] % KEYSTROKES_PER_FILE, REPLY_TOKENS);
                n_asked[i]++;
            }
        }
        if (worker.scheduler.sequences.count)
            take_step();
        else
            worker.now_us += 1000;
    }
    return n_given;
}

static void check_that_work_never_falls(struct cache_layout layout)
{
    for (int n_typists = 6, most = 0; n_typists <= MOST_TYPISTS; n_typists *= 2) {
        scheduler_release(&worker.scheduler);
        start(layout, 32, 0);
        worker.step_us = 6000;
        worker.token_us = 3000;
        int n_given = suggestions_in_a_minute(n_typists);
        assert_in_range(n_given, MAX(most * 9 / 10, 1), INT32_MAX);
        most = MAX(most, n_given);
    }
}

TEST(more_typists_than_slots_get_no_fewer_suggestions)
{
    check_that_work_never_falls(simulated_shared(10, 900, 100));
    check_that_work_never_falls(simulated_separate(1, 100, 10, 90));
}

TEST(new_files_that_queue_cost_nobody_their_cache)
{
    start(simulated_shared(4, 1000, 200), 32, 0);
    simulated_finish(&worker, add(0, PRIORITY_COMPLETION, 1, 100, 1));
    for (int i = 1; i < 20; i++)
        add(i, PRIORITY_COMPLETION, 1, 150, 1);
    take_step();
    assert_int_equal(simulated_finish(&worker, add(0, PRIORITY_COMPLETION, 1, 102, 4)), 4);
    assert_int_equal(jobs[0].sequence.n_reused, 100);
}

static void warm_up(int n_typists, int n_prompt)
{
    for (int i = 0; i < n_typists; i++)
        simulated_finish(&worker, add(i, PRIORITY_COMPLETION, 1, n_prompt, 1));
}

TEST(typists_who_hold_every_slot_let_a_newcomer_in_every_two_seconds)
{
    enum { N_SLOTS = 4 };
    start(simulated_shared(N_SLOTS, 1000, 200), 32, 0);
    worker.step_us = 10000;
    warm_up(N_SLOTS, 50);
    add(0, PRIORITY_COMPLETION, 1, 50, 2);
    add(1, PRIORITY_COMPLETION, 1, 50, 3);
    const struct simulated_job *first = add(N_SLOTS, PRIORITY_COMPLETION, 1, 50, 1);
    const struct simulated_job *second = add(N_SLOTS + 1, PRIORITY_COMPLETION, 1, 50, 1);
    int64_t began_us = worker.now_us;
    while (!second->done && worker.now_us < began_us + 10000000) {
        take_step();
        for (int i = 0; i <= N_SLOTS; i++) {
            bool has_lost_slot = i == 2;
            if (jobs[i].done && !has_lost_slot)
                add(i, PRIORITY_COMPLETION, 1, 50, 2 + i);
        }
    }
    assert_true(first->sequence.n_reused > 0);
    assert_in_range(worker.now_us - began_us, 500000, 2500000);
}

TEST(replies_in_separate_slots_share_each_step_across_idle_ones)
{
    start(simulated_separate(1, 100, 24, 36), 128, 0);
    warm_up(24, 20);
    for (int i = 0; i < 24; i += 3)
        add(i, PRIORITY_COMPLETION, 1, 20, 5);
    worker.n_filler = 0;
    assert_int_equal(simulated_finish(&worker, &jobs[21]), 5);
    assert_int_equal(worker.scheduler.sequences.count, 0);
    assert_int_equal(worker.n_filler, 5 * 14);
}

TEST(filler_is_not_computed_where_a_further_step_costs_less)
{
    start(simulated_separate(1, 100, 24, 36), 128, 0);
    warm_up(24, 20);
    worker.scheduler.cache.pace = (struct pace){.step_us = 1000, .token_us = 500};
    add(0, PRIORITY_COMPLETION, 1, 20, 5);
    worker.n_filler = 0;
    assert_int_equal(simulated_finish(&worker, add(23, PRIORITY_COMPLETION, 1, 20, 5)), 10);
    assert_int_equal(worker.n_filler, 0);
}

TEST(keystrokes_of_different_lengths_are_read_in_one_block)
{
    start(simulated_separate(1, 100, 8, 64), 128, 0);
    warm_up(8, 20);
    for (int i = 0; i < 4; i++)
        add(i, PRIORITY_COMPLETION, 1, 23 + i, 1);
    const struct step *step = take_step();
    assert_int_equal(step->block.width, 4);
    assert_int_equal(step->block.height, 6);
    assert_int_equal(worker.scheduler.sequences.count, 0);
}

TEST(a_reply_that_outgrows_a_short_slot_goes_on_in_a_long_one)
{
    start(simulated_separate(1, 200, 2, 40), 128, 0);
    struct simulated_job *job = add(0, PRIORITY_CHAT, 1, 10, 100);
    take_step();
    assert_int_equal(job->sequence.slot, 1);
    simulated_finish(&worker, job);
    assert_int_equal(worker.scheduler.cache.slots[0].text.n_tokens, 109);
}

TEST(a_chats_steps_are_short_by_the_clock_while_people_type)
{
    start(simulated_separate(1, 900, 1, 100), 512, 0);
    worker.step_us = 5000;
    worker.token_us = 500;
    simulated_finish(&worker, add(0, PRIORITY_COMPLETION, 1, 80, 4));
    add(1, PRIORITY_CHAT, 2, 890, 1);
    int64_t began_us = worker.now_us;
    take_step();
    assert_in_range(worker.now_us - began_us, 20000, 40000);
    worker.now_us += 60000000;
    assert_int_equal(take_step()->n_tokens, 512);
}

/* One slot, and two files in turn. Returns how much of the first was cached when it came back. */
static int swap_files(double tokens_per_swapped_token)
{
    scheduler_release(&worker.scheduler);
    start(simulated_shared(1, 400, 400), 128, MIB);
    worker.scheduler.cache.pace =
        (struct pace){.token_us = 100, .byte_us = tokens_per_swapped_token * 100 / sizeof(int32_t)};
    for (int i = 0; i < 3; i++)
        simulated_finish(&worker, add(0, PRIORITY_COMPLETION, i % 2, 300, 1));
    return jobs[0].sequence.n_reused;
}

TEST(a_swap_that_would_cost_more_than_it_saves_is_not_made)
{
    assert_int_equal(swap_files(0.05), 299);
    assert_int_equal(swap_files(0.6), 0);
    assert_int_equal(worker.n_saved, 0);
}

TEST(a_swap_that_would_hold_others_up_for_longer_than_a_step_is_not_made)
{
    start(simulated_shared(2, 1000, 800), 128, MIB);
    worker.scheduler.cache.pace = (struct pace){.token_us = 100, .byte_us = 2.5};
    simulated_finish(&worker, add(0, PRIORITY_COMPLETION, 1, 700, 1));
    add(1, PRIORITY_COMPLETION, 1, 10, 50);
    take_step();
    worker.now_us += 2000000;
    simulated_finish(&worker, add(2, PRIORITY_COMPLETION, 1, 200, 1));
    assert_int_equal(worker.n_saved, 0);
    worker.now_us += 2000000;
    simulated_finish(&worker, add(3, PRIORITY_COMPLETION, 1, 10, 1));
    assert_int_equal(worker.n_saved, 1);
}

#define RELEASING(test) cmocka_unit_test_teardown(test, release)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RELEASING(more_typists_than_slots_get_no_fewer_suggestions),
        RELEASING(new_files_that_queue_cost_nobody_their_cache),
        RELEASING(typists_who_hold_every_slot_let_a_newcomer_in_every_two_seconds),
        RELEASING(replies_in_separate_slots_share_each_step_across_idle_ones),
        RELEASING(filler_is_not_computed_where_a_further_step_costs_less),
        RELEASING(keystrokes_of_different_lengths_are_read_in_one_block),
        RELEASING(a_reply_that_outgrows_a_short_slot_goes_on_in_a_long_one),
        RELEASING(a_chats_steps_are_short_by_the_clock_while_people_type),
        RELEASING(a_swap_that_would_cost_more_than_it_saves_is_not_made),
        RELEASING(a_swap_that_would_hold_others_up_for_longer_than_a_step_is_not_made),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
