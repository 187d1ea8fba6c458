/* MUL_MAT and MUL_MAT_ID. Both come down to a list of columns, sorted by the matrix of weights that
 * each is multiplied with. The list is worked through in batches whose prepared form stays small.
 */
#include "lib/kernels/ops/ops.h"

#define BATCH_BYTES (2 * MIB)
#define BATCH_COLUMNS_MIN 48
/* A thread's scratch starts with the address of the panel that it has read ahead. */
#define THREAD_HEADER_SIZE 64

/* Consecutive columns of a batch that share a matrix. */
struct segment {
    const char *weights;
    int first, count;
};

struct batch {
    struct runner *runner;
    const struct ggml_tensor *op;
    const struct product_kernel *kernel;
    struct thread_scratch scratch;
    char *prepared;
    size_t column_size, kernel_scratch_size;
    bool is_prepared; /* by an earlier op with the same activations */
    int n_panels, capacity, n_columns, n_segments;
    const float *in[COLUMNS_MAX];
    float *out[COLUMNS_MAX];
    struct segment segments[COLUMNS_MAX];
};

static bool accepts(const struct ggml_tensor *op)
{
    const struct ggml_tensor *weights = op->src[0];
#define TYPE_CASE(type, ...) case GGML_TYPE_##type:
    switch (weights->type) {
        QUANTIZED_TYPES(TYPE_CASE)
    case GGML_TYPE_F16:
    case GGML_TYPE_F32:
        return weights->ne[0] > 0 && weights->nb[0] == ggml_type_size(weights->type) &&
               has_float_rows(op->src[1]);
    default:
        return false;
    }
}

static void prepare_columns(const void *job, int64_t first, int64_t end)
{
    const struct batch *batch = job;
    for (int64_t c = first; c < end; c++)
        batch->kernel->prepare(batch->in[c], batch->prepared + c * batch->column_size,
                               batch->op->src[0]->ne[0]);
}

static void multiply_panel(const void *job, int task, int thread)
{
    const struct batch *batch = job;
    const struct ggml_tensor *weights = batch->op->src[0];
    const struct segment *segment = &batch->segments[task / batch->n_panels];
    int64_t first_row = (int64_t)(task % batch->n_panels) * batch->kernel->panel_rows;
    char *scratch = batch->scratch.memory + thread * batch->scratch.stride;
    const char **expected = (const char **)scratch,
               *panel = segment->weights + first_row * weights->nb[1];
    scratch += THREAD_HEADER_SIZE;
    struct product product = {
        .type = weights->type,
        .weights = segment->weights,
        .row_stride = weights->nb[1],
        .depth = weights->ne[0],
        .first_row = first_row,
        .n_rows = MIN(weights->ne[1] - first_row, batch->kernel->panel_rows),
        .columns = batch->prepared + segment->first * batch->column_size,
        .column_stride = batch->column_size,
        .n_columns = segment->count,
        .out = batch->out + segment->first,
        .is_cold = panel != *expected,
        .spare_rows = scratch + batch->kernel_scratch_size,
    };
    *expected = panel + product.n_rows * product.row_stride;
    batch->kernel->multiply(&product, scratch);
}

static void flush(struct batch *batch)
{
    struct runner *runner = batch->runner;
    if (batch->n_columns > 0 && !pool_stopped(runner->pool)) {
        if (!batch->is_prepared)
            kernels_for_rows(runner, batch->n_columns, 2 * batch->op->src[0]->ne[0],
                             prepare_columns, batch);
        pool_run(runner->pool, batch->n_segments * batch->n_panels,
                 CLAMP(64 / batch->n_columns, 1, 16), multiply_panel, batch);
    }
    batch->n_columns = batch->n_segments = 0;
}

static void add_column(struct batch *batch, const char *weights, const float *in, float *out)
{
    if (batch->n_columns == batch->capacity)
        flush(batch);
    if (batch->n_segments == 0 || batch->segments[batch->n_segments - 1].weights != weights)
        batch->segments[batch->n_segments++] = (struct segment){weights, batch->n_columns, 0};
    batch->segments[batch->n_segments - 1].count++;
    batch->in[batch->n_columns] = in;
    batch->out[batch->n_columns++] = out;
}

/* Each matrix of weights serves an equal run of the activations' planes. */
static void add_plain_columns(struct batch *batch)
{
    const struct ggml_tensor *op = batch->op, *weights = op->src[0];
    for (struct row_index at = {0}; at.i3 < op->ne[3]; at.i3++) {
        for (at.i2 = 0; at.i2 < op->ne[2]; at.i2++) {
            struct row_index matrix = {0, at.i2 / (op->ne[2] / weights->ne[2]),
                                       at.i3 / (op->ne[3] / weights->ne[3])};
            for (at.i1 = 0; at.i1 < op->ne[1]; at.i1++)
                add_column(batch, row_at(weights, matrix), row_at(op->src[1], at), row_at(op, at));
        }
    }
}

static int32_t expert_of(const struct ggml_tensor *op, struct row_index column)
{
    const struct ggml_tensor *ids = op->src[2];
    int32_t expert =
        *(const int32_t *)((char *)ids->data + column.i1 * ids->nb[0] + column.i2 * ids->nb[1]);
    if (expert < 0 || expert >= op->src[0]->ne[2])
        BUG("%s asks for expert %d of %ld", op->name, expert, (long)op->src[0]->ne[2]);
    return expert;
}

/* weights [depth, rows, experts], activations [depth, 1 or used, tokens], ids [used, tokens] */
static void add_expert_columns(struct batch *batch)
{
    const struct ggml_tensor *op = batch->op, *weights = op->src[0], *activations = op->src[1];
    int64_t n_experts = weights->ne[2], n_columns = ggml_nrows(op);
    int32_t *heads =
        kernels_scratch(batch->runner, SCRATCH_OP, (n_experts + n_columns) * sizeof(*heads));
    if (!heads)
        return;
    int32_t *next = heads + n_experts; /* a linked list of columns for each expert */
    memset(heads, -1, n_experts * sizeof(*heads));
    for (int32_t column = n_columns - 1; column >= 0; column--) {
        int32_t expert = expert_of(op, row_index_of(op, column));
        next[column] = heads[expert];
        heads[expert] = column;
    }
    for (int64_t expert = 0; expert < n_experts; expert++) {
        for (int32_t column = heads[expert]; column >= 0; column = next[column]) {
            struct row_index at = row_index_of(op, column);
            struct row_index from = {at.i1 % activations->ne[1], at.i2, 0};
            add_column(batch, row_at(weights, (struct row_index){0, expert, 0}),
                       row_at(activations, from), row_at(op, at));
        }
    }
}

/* Batches of equal size, so that the last is not too small to pay for unpacking the weights. */
static int batch_capacity(int64_t n_columns, size_t column_size)
{
    int64_t most = CLAMP(BATCH_BYTES / (int64_t)column_size, BATCH_COLUMNS_MIN, COLUMNS_MAX);
    return DIV_UP(n_columns, DIV_UP(n_columns, most));
}

static bool shares_columns(const struct ggml_tensor *op, const struct ggml_tensor *earlier)
{
    return earlier && op->op == GGML_OP_MUL_MAT && op->src[1] == earlier->src[1] &&
           ggml_is_quantized(op->src[0]->type) == ggml_is_quantized(earlier->src[0]->type);
}

static bool begin_batches(struct batch *batch, struct runner *runner, const struct ggml_tensor *op)
{
    const struct ggml_tensor *weights = op->src[0];
    const struct isa *isa = runner->isa;
    const struct scratch *columns = &runner->scratch[SCRATCH_COLUMNS];
    batch->runner = runner;
    batch->op = op;
    batch->kernel = ggml_is_quantized(weights->type) ? &isa->quantized : &isa->floating;
    batch->column_size = batch->kernel->column_size(weights->ne[0]);
    batch->n_panels = DIV_UP(weights->ne[1], batch->kernel->panel_rows);
    batch->capacity = batch_capacity(ggml_nrows(op), batch->column_size);
    batch->n_columns = batch->n_segments = 0;
    batch->is_prepared = shares_columns(op, columns->filled_by);
    size_t size = (batch->capacity + COLUMN_OVERREAD) * batch->column_size;
    batch->prepared =
        batch->is_prepared ? columns->memory : kernels_scratch(runner, SCRATCH_COLUMNS, size);
    batch->kernel_scratch_size = batch->kernel->scratch_size(weights->ne[0]);
    size_t spare_size =
        weights->ne[1] % LANES_MAX ? LANES_MAX * ggml_row_size(weights->type, weights->ne[0]) : 0;
    batch->scratch = kernels_thread_scratch(runner, THREAD_HEADER_SIZE +
                                                        batch->kernel_scratch_size + spare_size);
    return batch->prepared && batch->scratch.memory;
}

static void run(struct runner *runner, const struct ggml_tensor *op)
{
    struct batch batch; /* too large to zero for every op */
    if (!begin_batches(&batch, runner, op))
        return;
    if (runner->rehearses) {
        memset(op->data, 0, ggml_nbytes(op));
        return;
    }
    if (op->op == GGML_OP_MUL_MAT)
        add_plain_columns(&batch);
    else
        add_expert_columns(&batch);
    flush(&batch);
    if (op->op == GGML_OP_MUL_MAT && batch.capacity == ggml_nrows(op)) {
        runner->scratch[SCRATCH_COLUMNS].filled_by = op;
        runner->scratch[SCRATCH_COLUMNS].source = op->src[1];
    }
}

const struct op_handler kernels_product = {accepts, run};
