/* SOFT_MAX, and the backward ops that training needs: SOFT_MAX_BACK, RMS_NORM_BACK and SILU_BACK.
 */
#include "lib/kernels/ops/each_row.h"

/* Neither sinks nor ALiBi's slopes. */
static bool accepts_soft_max(const struct ggml_tensor *op)
{
    return has_float_rows(op->src[0]) && (!op->src[1] || has_float_rows(op->src[1])) &&
           !op->src[2] && float_parameter(op, 1) == 0;
}

static void soft_max_row(const struct isa *isa, const struct ggml_tensor *op, struct row_index at)
{
    const struct ggml_tensor *masks = op->src[1];
    const float *mask =
        masks ? row_at(masks, (struct row_index){at.i1, at.i2 % masks->ne[2], at.i3 % masks->ne[3]})
              : NULL;
    isa->soft_max(row_at(op, at), row_at(op->src[0], at), mask, float_parameter(op, 0), op->ne[0]);
}
DEFINE_HANDLER(soft_max, op);

static bool accepts_gradient(const struct ggml_tensor *op)
{
    bool has_slopes = op->op == GGML_OP_SOFT_MAX_BACK && float_parameter(op, 1) != 0;
    return has_float_rows(op) && has_float_rows(op->src[0]) && has_float_rows(op->src[1]) &&
           !has_slopes;
}

static void gradient_row(const struct isa *isa, const struct ggml_tensor *op, struct row_index at)
{
    row_pair_map_fn *back = op->op == GGML_OP_SOFT_MAX_BACK   ? isa->soft_max_back
                            : op->op == GGML_OP_RMS_NORM_BACK ? isa->rms_norm_back
                                                              : isa->silu_back;
    back(row_at(op, at), row_at(op->src[0], at), row_at(op->src[1], at), float_parameter(op, 0),
         op->ne[0]);
}
DEFINE_HANDLER(gradient, op);
