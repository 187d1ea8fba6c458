#include "lib/kernels/ops/each_row.h"

struct rowwise_job {
    const struct isa *isa;
    const struct ggml_tensor *op, *shape;
    one_row_fn *run_row;
};

static void run_range(const void *argument, int64_t first, int64_t end)
{
    const struct rowwise_job *job = argument;
    struct row_index at = row_index_of(job->shape, first);
    for (int64_t row = first; row < end; row++) {
        job->run_row(job->isa, job->op, at);
        if (++at.i1 == job->shape->ne[1])
            at = row_index_of(job->shape, row + 1);
    }
}

void kernels_for_each_row(struct runner *runner, const struct ggml_tensor *op,
                          const struct ggml_tensor *shape, one_row_fn *run_row)
{
    struct rowwise_job job = {runner->isa, op, shape, run_row};
    if (!ggml_is_empty(shape))
        kernels_for_rows(runner, ggml_nrows(shape), 2 * shape->ne[0], run_range, &job);
}
