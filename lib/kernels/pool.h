/* The threads that share an op's tasks.
 *
 * There is no barrier that every thread must reach. The caller works too, and takes over the tasks
 * of any thread that is asleep or has no core, so a crowded machine costs only its share of speed.
 * A thread with nothing to do sleeps within a third of a millisecond. */
#pragma once

#include <stdbool.h>

#define POOL_THREADS_MAX 256

struct pool;

/* `thread` is below pool_threads(), and no two tasks that run at once have the same. */
typedef void pool_task_fn(const void *job, int task, int thread);
/* May block, which holds back every thread. Returning true drops the tasks not yet begun. */
typedef bool pool_stop_fn(void *context);

/* Starts with one thread, the caller's. All calls come from one thread at a time. */
struct pool *pool_new(pool_stop_fn *should_stop, void *context);
void pool_free(struct pool *pool);

/* Carries on with fewer if the system refuses a thread. */
void pool_set_threads(struct pool *pool, int n_threads);
int pool_threads(const struct pool *pool);

/* Forgets an earlier stop, and makes the next pool_stopped() ask. */
void pool_begin(struct pool *pool);
/* Asks should_stop, unless it was asked very lately. Once true, it stays so until pool_begin(). */
bool pool_stopped(struct pool *pool);

/* Runs tasks 0 to n_tasks - 1, or fewer if stopped. Each thread starts on an equal run of
 * consecutive tasks, and goes through it in order, taking up to `most_at_once` at a time. */
void pool_run(struct pool *pool, int n_tasks, int most_at_once, pool_task_fn *run_task,
              const void *job);
