#include "tests/support/simulated_worker.h"
#include "tests/support/unit.h"

static struct simulated_worker worker;
static struct simulated_job jobs[8];

static void start(int n_slots, int n_cells, int64_t host_bytes)
{
    struct scheduler_limits limits = {.batch_tokens = 128, .batch_outputs = 16, .brisk_chunk = 32};
    simulated_init(&worker, limits,
                   (struct cache_limits){simulated_shared(n_slots, n_cells, n_cells),
                                         .host_bytes = host_bytes});
}

static int release(__attribute__((unused)) void **state)
{
    scheduler_release(&worker.scheduler);
    return 0;
}

static struct simulated_job *add(int index, const char *user, enum task_priority priority, int file,
                                 int n_prompt, int n_wanted)
{
    simulated_job_init(&jobs[index], user, priority, file, n_prompt, n_wanted);
    scheduler_add(&worker.scheduler, &jobs[index].sequence);
    return &jobs[index];
}

/* Runs one completion alone, and returns how much of its prompt was cached. */
static int complete(const char *user, int file, int n_prompt)
{
    simulated_finish(&worker, add(7, user, PRIORITY_COMPLETION, file, n_prompt, 2));
    return jobs[7].sequence.n_reused;
}

static const struct step *take_step(void)
{
    const struct step *step = simulated_plan(&worker);
    simulated_compute(&worker, step);
    return step;
}

TEST(a_prefix_is_reused_by_its_user_alone)
{
    start(4, 1000, 0);
    assert_int_equal(complete("one", 1, 100), 0);
    assert_int_equal(complete("one", 1, 110), 100);
    assert_int_equal(complete("one", 1, 110), 109);
    assert_int_equal(complete("two", 1, 110), 0);
}

TEST(a_short_common_start_does_not_cost_the_longer_text_its_cache)
{
    start(4, 1000, 0);
    complete("one", 1, 300);
    assert_int_equal(complete("one", 1, 20), 19);
    assert_int_equal(complete("one", 1, 300), 299);
}

TEST(files_beyond_the_slots_come_back_from_host_memory)
{
    start(2, 300, MIB);
    for (int file = 1; file <= 6; file++)
        complete("one", file, 100);
    for (int file = 1; file <= 6; file++)
        assert_int_equal(complete("one", file, 100), 99);
}

TEST(host_memory_drops_the_least_recently_used)
{
    start(1, 300, 2000);
    for (int file = 1; file <= 5; file++)
        complete("one", file, 100);
    assert_int_equal(complete("one", 4, 100), 99);
    assert_int_equal(complete("one", 1, 100), 0);
}

TEST(a_cache_that_the_engine_fails_to_save_is_computed_again)
{
    start(1, 300, MIB);
    worker.saves_fail = true;
    complete("one", 1, 100);
    complete("one", 2, 100);
    assert_int_equal(worker.scheduler.cache.shelf.bytes, 0);
    assert_int_equal(complete("one", 1, 100), 0);
}

TEST(a_cancelled_prefill_is_kept)
{
    start(2, 1000, 0);
    add(0, "one", PRIORITY_COMPLETION, 1, 500, 5);
    take_step();
    take_step();
    scheduler_remove(&worker.scheduler, &jobs[0].sequence);
    assert_int_equal(complete("one", 1, 501), 2 * 128);
}

TEST(choices_share_the_cells_of_their_prompt)
{
    start(4, 400, 0);
    complete("one", 1, 300);
    for (int i = 0; i < 4; i++)
        add(i, "one", PRIORITY_COMPLETION, 1, 300, 5);
    assert_int_equal(simulated_finish(&worker, &jobs[3]), 5);
}

TEST(replies_that_outgrow_the_cache_finish_in_turn)
{
    start(4, 300, 0);
    for (int i = 0; i < 4; i++)
        add(i, "one", PRIORITY_COMPLETION, i, 20, 270);
    simulated_finish(&worker, &jobs[0]);
    assert_false(jobs[3].done);
    simulated_finish(&worker, &jobs[3]);
    assert_true(jobs[1].done && jobs[2].done);
}

TEST(chats_leave_a_slot_for_a_completion)
{
    start(3, 1000, 0);
    for (int i = 0; i < 3; i++)
        add(i, "one", PRIORITY_CHAT, i, 10, 100);
    assert_int_equal(take_step()->n_parts, 2);
    assert_int_equal(simulated_finish(&worker, add(3, "two", PRIORITY_COMPLETION, 9, 10, 4)), 4);
    assert_int_equal(jobs[0].sequence.text.n_tokens, 10 + 5);
}

TEST(a_chat_that_fills_the_cache_gives_up_only_what_a_completion_needs)
{
    start(2, 500, 0);
    add(0, "one", PRIORITY_CHAT, 1, 480, 15);
    for (int i = 0; i < 5; i++)
        take_step();
    assert_int_equal(simulated_finish(&worker, add(1, "two", PRIORITY_COMPLETION, 2, 60, 3)), 4);
    int n_before = worker.n_computed;
    simulated_finish(&worker, &jobs[0]);
    assert_in_range(worker.n_computed - n_before, 15, 62);
}

TEST(a_completion_holds_up_a_chats_prefill)
{
    start(3, 1000, 0);
    add(0, "one", PRIORITY_CHAT, 1, 800, 1);
    assert_true(simulated_plan(&worker)->may_abandon);
    scheduler_abandon_step(&worker.scheduler);
    simulated_finish(&worker, add(1, "two", PRIORITY_COMPLETION, 2, 10, 8));
    assert_int_equal(worker.n_computed, 10 + 7);
    assert_int_equal(take_step()->n_tokens, 128 / 4);
}

TEST(a_chat_finishes_though_completions_never_pause)
{
    start(3, 1000, 0);
    add(0, "one", PRIORITY_CHAT, 1, 200, 3);
    for (int round = 0; !jobs[0].done; round++) {
        assert_in_range(round, 0, 40);
        const struct step *step = simulated_plan(&worker);
        if (step->may_abandon)
            scheduler_abandon_step(&worker.scheduler);
        else
            simulated_compute(&worker, step);
        simulated_finish(&worker, add(1, "two", PRIORITY_COMPLETION, 2, 10, 8));
    }
}

TEST(a_keystroke_goes_before_another_users_new_file)
{
    start(3, 1000, 0);
    complete("two", 2, 100);
    add(0, "one", PRIORITY_COMPLETION, 1, 700, 1);
    add(1, "two", PRIORITY_COMPLETION, 2, 103, 1);
    assert_int_equal(take_step()->n_tokens, 3);
    assert_true(jobs[1].done);
    const struct step *step = take_step();
    assert_int_equal(step->n_tokens, 32);
    assert_false(step->may_abandon);
}

TEST(a_new_file_that_is_read_in_whole_batches_can_be_interrupted)
{
    start(3, 1000, 0);
    add(0, "one", PRIORITY_COMPLETION, 1, 700, 1);
    const struct step *step = take_step();
    assert_int_equal(step->n_tokens, 128);
    assert_true(step->may_abandon);
}

TEST(host_memory_gives_up_what_an_adapter_takes)
{
    start(1, 1000, MIB);
    for (int file = 1; file <= 3; file++)
        complete("one", file, 200);
    struct shelf *shelf = &worker.scheduler.cache.shelf;
    assert_int_equal(shelf->saved.count, 2);
    shelf_set_limit(shelf, shelf->bytes - 1);
    assert_int_equal(shelf->saved.count, 1);
    assert_int_equal(complete("one", 2, 200), 199);
    assert_true(shelf->bytes <= shelf->max_bytes);
}

TEST(adapters_never_share_a_step_and_take_turns)
{
    start(4, 1000, 0);
    const char *adapters[] = {NULL, "one", "two", "one"};
    for (int i = 0; i < 4; i++)
        add(i, "one", PRIORITY_COMPLETION, i, 20, 100)->sequence.adapter = adapters[i];
    int n_changes = 0;
    const char *last = NULL;
    for (int i = 0; i < 60; i++) {
        const struct step *step = take_step();
        const char *adapter = step->parts[0].sequence->adapter;
        for (int j = 1; j < step->n_parts; j++)
            assert_true(str_eq(step->parts[j].sequence->adapter, adapter));
        n_changes += !str_eq(adapter, last);
        last = adapter;
    }
    assert_in_range(n_changes, 6, 30);
    for (int i = 0; i < 4; i++)
        assert_in_range(jobs[i].sequence.text.n_tokens - 20, 12, 30);
}

TEST(a_completion_does_not_wait_for_another_adapters_turn)
{
    start(4, 1000, 0);
    add(0, "evaluation", PRIORITY_EMBEDDING, 1, 20, 100)->sequence.adapter = "one";
    take_step();
    assert_int_equal(simulated_finish(&worker, add(1, "two", PRIORITY_COMPLETION, 2, 10, 8)), 8);
}

TEST(a_right_draft_saves_steps)
{
    start(2, 100, 0);
    struct simulated_job *job = add(0, "one", PRIORITY_COMPLETION, 1, 10, 6);
    for (int i = 0; i < 5; i++)
        job->sequence.draft[i] = job->tokens[10 + i] = simulated_next_token(job->tokens, 10 + i);
    job->sequence.n_draft = 5;
    assert_int_equal(simulated_finish(&worker, job), 1);
}

#define RELEASING(test) cmocka_unit_test_teardown(test, release)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RELEASING(a_prefix_is_reused_by_its_user_alone),
        RELEASING(a_short_common_start_does_not_cost_the_longer_text_its_cache),
        RELEASING(files_beyond_the_slots_come_back_from_host_memory),
        RELEASING(host_memory_drops_the_least_recently_used),
        RELEASING(a_cache_that_the_engine_fails_to_save_is_computed_again),
        RELEASING(a_cancelled_prefill_is_kept),
        RELEASING(choices_share_the_cells_of_their_prompt),
        RELEASING(replies_that_outgrow_the_cache_finish_in_turn),
        RELEASING(chats_leave_a_slot_for_a_completion),
        RELEASING(a_chat_that_fills_the_cache_gives_up_only_what_a_completion_needs),
        RELEASING(a_completion_holds_up_a_chats_prefill),
        RELEASING(a_chat_finishes_though_completions_never_pause),
        RELEASING(a_keystroke_goes_before_another_users_new_file),
        RELEASING(a_new_file_that_is_read_in_whole_batches_can_be_interrupted),
        RELEASING(host_memory_gives_up_what_an_adapter_takes),
        RELEASING(adapters_never_share_a_step_and_take_turns),
        RELEASING(a_completion_does_not_wait_for_another_adapters_turn),
        RELEASING(a_right_draft_saves_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
