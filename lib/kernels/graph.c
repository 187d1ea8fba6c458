#include "lib/kernels/graph.h"

#include "lib/kernels/ops/ops.h"

static const struct op_handler *const handlers[GGML_OP_COUNT] = {
    [GGML_OP_MUL_MAT] = &kernels_product,
    [GGML_OP_MUL_MAT_ID] = &kernels_product,
    [GGML_OP_FLASH_ATTN_EXT] = &kernels_attention,
    [GGML_OP_ROPE] = &kernels_rope,
    [GGML_OP_ADD] = &kernels_arithmetic,
    [GGML_OP_MUL] = &kernels_arithmetic,
    [GGML_OP_DIV] = &kernels_arithmetic,
    [GGML_OP_GLU] = &kernels_glu,
    [GGML_OP_RMS_NORM] = &kernels_map,
    [GGML_OP_NORM] = &kernels_map,
    [GGML_OP_SCALE] = &kernels_map,
    [GGML_OP_UNARY] = &kernels_map,
    [GGML_OP_CPY] = &kernels_copy,
    [GGML_OP_CONT] = &kernels_copy,
    [GGML_OP_GET_ROWS] = &kernels_get_rows,
    [GGML_OP_SET_ROWS] = &kernels_set_rows,
    [GGML_OP_OUT_PROD] = &kernels_outer_product,
    [GGML_OP_SOFT_MAX] = &kernels_soft_max,
    [GGML_OP_SOFT_MAX_BACK] = &kernels_gradient,
    [GGML_OP_RMS_NORM_BACK] = &kernels_gradient,
    [GGML_OP_SILU_BACK] = &kernels_gradient,
    [GGML_OP_ARGSORT] = &kernels_routing,
    [GGML_OP_SUM_ROWS] = &kernels_routing,
    [GGML_OP_CLAMP] = &kernels_routing,
};

static bool computes_nothing(const struct ggml_tensor *op)
{
    return op->op == GGML_OP_NONE || op->op == GGML_OP_VIEW || op->op == GGML_OP_RESHAPE ||
           op->op == GGML_OP_PERMUTE || op->op == GGML_OP_TRANSPOSE;
}

bool kernels_can_run(const struct ggml_tensor *op)
{
    return computes_nothing(op) || (handlers[op->op] && handlers[op->op]->accepts(op));
}

static bool overlap(const struct ggml_tensor *a, const struct ggml_tensor *b)
{
    uintptr_t a_start = (uintptr_t)a->data, b_start = (uintptr_t)b->data;
    return a_start <= b_start ? b_start - a_start < ggml_nbytes(a)
                              : a_start - b_start < ggml_nbytes(b);
}

/* Forgets what was worked out from memory that `written` has changed, or everything for NULL. */
static void forget_stale_scratch(struct runner *runner, const struct ggml_tensor *written)
{
    for (int use = 0; use < SCRATCH_USES; use++) {
        struct scratch *scratch = &runner->scratch[use];
        if (!written || (scratch->source && overlap(scratch->source, written)))
            scratch->filled_by = scratch->source = NULL;
    }
}

enum ggml_status kernels_run_graph(struct runner *runner, struct ggml_cgraph *graph)
{
    runner->out_of_memory = false;
    forget_stale_scratch(runner, NULL);
    pool_begin(runner->pool);
    struct ggml_tensor **nodes = ggml_graph_nodes(graph);
    for (int i = 0, n = ggml_graph_n_nodes(graph); i < n; i++) {
        const struct ggml_tensor *op = nodes[i];
        if (computes_nothing(op) || !(op->flags & GGML_TENSOR_FLAG_COMPUTE) || ggml_is_empty(op))
            continue;
        if (pool_stopped(runner->pool))
            break;
        handlers[op->op]->run(runner, op);
        if (runner->out_of_memory)
            return GGML_STATUS_ALLOC_FAILED;
        forget_stale_scratch(runner, op);
    }
    return pool_stopped(runner->pool) ? GGML_STATUS_ABORTED : GGML_STATUS_SUCCESS;
}
