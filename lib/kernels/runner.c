#include "lib/kernels/runner.h"

#define ALIGNMENT 64
/* Some microseconds of work: less is done sooner than another core can fetch its inputs. */
#define FLOATS_PER_TASK 8192
#define TASKS_AT_ONCE 8

void *kernels_scratch(struct runner *runner, enum scratch_use use, size_t size)
{
    struct scratch *scratch = &runner->scratch[use];
    scratch->filled_by = scratch->source = NULL;
    if (scratch->memory && size <= scratch->size)
        return scratch->memory;
    free(scratch->memory);
    scratch->size = ROUND_UP(size + 1, 64 * KIB);
    scratch->memory = aligned_alloc(ALIGNMENT, scratch->size);
    if (scratch->memory)
        memset(scratch->memory, 0, scratch->size); /* tiles read a little past what is written */
    else
        runner->out_of_memory = true;
    return scratch->memory;
}

struct thread_scratch kernels_thread_scratch(struct runner *runner, size_t size_each)
{
    size_t stride = ROUND_UP(size_each, ALIGNMENT);
    size_t size = stride * pool_threads(runner->pool);
    return (struct thread_scratch){kernels_scratch(runner, SCRATCH_THREADS, size), stride};
}

void kernels_runner_release(struct runner *runner)
{
    pool_free(runner->pool);
    for (int use = 0; use < SCRATCH_USES; use++)
        free(runner->scratch[use].memory);
}

struct rows_job {
    rows_fn *run_rows;
    const void *job;
    int64_t n_rows, rows_per_task;
};

static void run_rows_task(const void *job, int task, UNUSED int thread)
{
    const struct rows_job *rows = job;
    int64_t first = task * rows->rows_per_task;
    rows->run_rows(rows->job, first, MIN(first + rows->rows_per_task, rows->n_rows));
}

void kernels_for_rows(struct runner *runner, int64_t n_rows, int64_t row_cost, rows_fn *run_rows,
                      const void *job)
{
    int64_t n_tasks = CLAMP(n_rows * row_cost / FLOATS_PER_TASK, 1, n_rows);
    struct rows_job rows = {run_rows, job, n_rows, DIV_UP(n_rows, n_tasks)};
    pool_run(runner->pool, DIV_UP(n_rows, rows.rows_per_task), TASKS_AT_ONCE, run_rows_task, &rows);
}
