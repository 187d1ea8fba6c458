/* OUT_PROD of floats: x [rows, depth], y [columns, depth] -> [rows, columns]. y may be transposed.
 */
#include "lib/kernels/ops/ops.h"

#define TASK_ROWS 192
#define TASK_COLUMNS 96

struct outer_job {
    const struct isa *isa;
    const struct ggml_tensor *op;
    int n_row_blocks, n_column_blocks;
};

static bool accepts(const struct ggml_tensor *op)
{
    const struct ggml_tensor *x = op->src[0], *y = op->src[1];
    return has_float_rows(op) && has_float_rows(x) && y->type == GGML_TYPE_F32 &&
           x->ne[2] == y->ne[2] && x->ne[3] == y->ne[3];
}

static void multiply_block(const void *argument, int task, UNUSED int thread)
{
    const struct outer_job *job = argument;
    const struct ggml_tensor *op = job->op, *x = op->src[0], *y = op->src[1];
    int64_t row = (int64_t)(task % job->n_row_blocks) * TASK_ROWS;
    int64_t column = (int64_t)(task / job->n_row_blocks % job->n_column_blocks) * TASK_COLUMNS;
    int64_t plane = task / job->n_row_blocks / job->n_column_blocks;
    struct row_index at = {0, plane % op->ne[2], plane / op->ne[2]};
    const int64_t size = sizeof(float), y_column_stride = (int64_t)y->nb[0] / size;
    job->isa->multiply_outer(&(struct outer_product){
        .x = (const float *)row_at(x, at) + row,
        .y = (const float *)row_at(y, at) + column * y_column_stride,
        .out = (float *)row_at(op, (struct row_index){column, at.i2, at.i3}) + row,
        .x_stride = (int64_t)x->nb[1] / size,
        .y_column_stride = y_column_stride,
        .y_depth_stride = (int64_t)y->nb[1] / size,
        .out_stride = (int64_t)op->nb[1] / size,
        .depth = x->ne[1],
        .n_rows = MIN(op->ne[0] - row, TASK_ROWS),
        .n_columns = MIN(op->ne[1] - column, TASK_COLUMNS),
    });
}

static void run(struct runner *runner, const struct ggml_tensor *op)
{
    struct outer_job job = {runner->isa, op, DIV_UP(op->ne[0], TASK_ROWS),
                            DIV_UP(op->ne[1], TASK_COLUMNS)};
    int n_tasks = job.n_row_blocks * job.n_column_blocks * op->ne[2] * op->ne[3];
    pool_run(runner->pool, n_tasks, 1, multiply_block, &job);
}

const struct op_handler kernels_outer_product = {accepts, run};
