#include <stdatomic.h>
#include <time.h>

#include "lib/common/base.h"
#include "lib/common/clock.h"
#include "lib/kernels/pool.h"
#include "tests/support/unit.h"

#define N_THREADS 5
#define N_TASKS 1000

static atomic_int runs[N_TASKS], n_run, in_use[N_THREADS], clashes;

static int reset(__attribute__((unused)) void **state)
{
    for (int i = 0; i < N_TASKS; i++)
        runs[i] = 0;
    n_run = clashes = 0;
    return 0;
}

/* The job, if any, is how many milliseconds a task takes. */
static void count_task(const void *job, int task, int thread)
{
    clashes += in_use[thread]++;
    if (job)
        sleep_ms(*(const int *)job);
    runs[task]++;
    n_run++;
    in_use[thread]--;
}

static bool never_stop(__attribute__((unused)) void *context)
{
    return false;
}

static struct pool *start_pool(pool_stop_fn *should_stop, void *context)
{
    struct pool *pool = pool_new(should_stop, context);
    pool_set_threads(pool, N_THREADS);
    assert_int_equal(pool_threads(pool), N_THREADS);
    return pool;
}

static void assert_each_ran_once(int n_tasks)
{
    assert_int_equal(n_run, n_tasks);
    for (int i = 0; i < n_tasks; i++)
        assert_int_equal(runs[i], 1);
    assert_int_equal(clashes, 0);
}

TEST(every_task_runs_once_whatever_the_threads)
{
    struct pool *pool = start_pool(never_stop, NULL);
    for (int round = 0; round < 3000; round++) {
        int n_tasks = round % 7 ? round % 23 : round % N_TASKS;
        pool_set_threads(pool, N_THREADS - round / 200 % (N_THREADS + 1));
        reset(NULL);
        pool_run(pool, n_tasks, 1 + round % 16, count_task, NULL);
        assert_each_ran_once(n_tasks);
    }
    pool_free(pool);
}

/* Task 0 is the caller's first. It ends only when the rest have, the caller's share included. */
static void wait_for_the_rest(const void *job, int task, int thread)
{
    while (task == 0 && n_run < N_TASKS - 1)
        sleep_ms(1);
    count_task(job, task, thread);
}

TEST(a_stalled_thread_loses_its_tasks_to_the_others)
{
    struct pool *pool = start_pool(never_stop, NULL);
    pool_run(pool, N_TASKS, 1, wait_for_the_rest, NULL);
    assert_each_ran_once(N_TASKS);
    pool_free(pool);
}

static bool stop_if_told(void *told)
{
    return *(bool *)told && n_run > 0;
}

TEST(a_stop_drops_the_rest_and_lasts_until_the_next_beginning)
{
    bool told = true;
    struct pool *pool = start_pool(stop_if_told, &told);
    pool_run(pool, N_TASKS, 1, count_task, &(int){20});
    assert_in_range(n_run, 1, N_TASKS / 2);
    told = false;
    sleep_ms(1);
    assert_true(pool_stopped(pool));
    pool_begin(pool);
    reset(NULL);
    pool_run(pool, N_TASKS, 1, count_task, NULL);
    assert_each_ran_once(N_TASKS);
    pool_free(pool);
}

struct pause {
    bool done;
    int n_run_during;
    double cpu_seconds;
};

static bool pause_once(void *context)
{
    struct pause *pause = context;
    if (pause->done)
        return false;
    int before = n_run;
    clock_t start = clock();
    sleep_ms(300);
    *pause = (struct pause){true, n_run - before, (double)(clock() - start) / CLOCKS_PER_SEC};
    return false;
}

TEST(a_blocking_callback_puts_every_thread_to_sleep)
{
    struct pause pause = {0};
    struct pool *pool = start_pool(pause_once, &pause);
    pool_run(pool, N_TASKS / 2, 1, count_task, &(int){2});
    assert_true(pause.done);
    assert_in_range(pause.n_run_during, 0, N_THREADS - 1); /* those already begun */
    assert_true(pause.cpu_seconds < 0.1);
    assert_each_ran_once(N_TASKS / 2);
    pool_free(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(every_task_runs_once_whatever_the_threads, reset),
        cmocka_unit_test_setup(a_stalled_thread_loses_its_tasks_to_the_others, reset),
        cmocka_unit_test_setup(a_stop_drops_the_rest_and_lasts_until_the_next_beginning, reset),
        cmocka_unit_test_setup(a_blocking_callback_puts_every_thread_to_sleep, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
