/* The ops with which a mixture of experts picks and weighs its experts. Their rows are short, so
 * plain C will do: we take them only so that the graph is not split. */
#include "lib/kernels/ops/each_row.h"

#define EXPERTS_MAX 1024

static bool accepts_routing(const struct ggml_tensor *op)
{
    return has_float_rows(op->src[0]) && op->src[0]->ne[0] <= EXPERTS_MAX;
}

struct sort_keys {
    const float *values;
    int direction;
};

static int compare_indexes(const void *a, const void *b, void *context)
{
    const struct sort_keys *keys = context;
    float first = keys->values[*(const int32_t *)a], second = keys->values[*(const int32_t *)b];
    return keys->direction * ((first > second) - (first < second));
}

static void sort_indexes(int32_t *indexes, const float *values, enum ggml_sort_order order, int n)
{
    for (int i = 0; i < n; i++)
        indexes[i] = i;
    struct sort_keys keys = {values, order == GGML_SORT_ORDER_ASC ? 1 : -1};
    qsort_r(indexes, n, sizeof(*indexes), compare_indexes, &keys);
}

static float sum(const float *values, int n)
{
    double total = 0;
    for (int i = 0; i < n; i++)
        total += values[i];
    return (float)total;
}

static void routing_row(UNUSED const struct isa *isa, const struct ggml_tensor *op,
                        struct row_index at)
{
    const float *in = row_at(op->src[0], at);
    float *out = row_at(op, at);
    int n = op->src[0]->ne[0];
    switch (op->op) {
    case GGML_OP_ARGSORT:
        sort_indexes(row_at(op, at), in, op->op_params[0], n);
        break;
    case GGML_OP_SUM_ROWS:
        *out = sum(in, n);
        break;
    default:
        for (int i = 0; i < n; i++)
            out[i] = CLAMP(in[i], float_parameter(op, 0), float_parameter(op, 1));
    }
}
DEFINE_HANDLER(routing, op->src[0]);
