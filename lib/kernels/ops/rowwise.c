/* Ops that make each row of the result from one row of each input. */
#include "lib/kernels/ops/each_row.h"

/* ADD, MUL and DIV. The second input repeats in any dimension, and may be one number a row. */
static bool accepts_arithmetic(const struct ggml_tensor *op)
{
    const struct ggml_tensor *b = op->src[1];
    return has_float_rows(op) && has_float_rows(op->src[0]) && has_float_rows(b) &&
           (b->ne[0] == op->ne[0] || (b->ne[0] == 1 && op->op != GGML_OP_ADD));
}

static void arithmetic_row(const struct isa *isa, const struct ggml_tensor *op, struct row_index at)
{
    const struct ggml_tensor *second = op->src[1];
    struct row_index repeated = {at.i1 % second->ne[1], at.i2 % second->ne[2],
                                 at.i3 % second->ne[3]};
    const float *a = row_at(op->src[0], at), *b = row_at(second, repeated);
    float *out = row_at(op, at);
    if (op->op == GGML_OP_ADD)
        isa->add(out, a, b, op->ne[0]);
    else if (second->ne[0] < op->ne[0])
        isa->scale(out, a, op->op == GGML_OP_MUL ? *b : 1 / *b, op->ne[0]);
    else
        (op->op == GGML_OP_MUL ? isa->multiply : isa->divide)(out, a, b, op->ne[0]);
}
DEFINE_HANDLER(arithmetic, op);

/* The gate and what it gates are two inputs, or the halves of one. */
static bool accepts_glu(const struct ggml_tensor *op)
{
    enum ggml_glu_op kind = ggml_get_glu_op(op);
    return (kind == GGML_GLU_OP_SWIGLU || kind == GGML_GLU_OP_GEGLU) && has_float_rows(op->src[0]);
}

static void glu_row(const struct isa *isa, const struct ggml_tensor *op, struct row_index at)
{
    const float *first = row_at(op->src[0], at);
    const float *second = op->src[1] ? row_at(op->src[1], at) : first + op->ne[0];
    bool swapped = !op->src[1] && op->op_params[1];
    row_pair_fn *glu = ggml_get_glu_op(op) == GGML_GLU_OP_SWIGLU ? isa->swiglu : isa->geglu;
    glu(row_at(op, at), swapped ? second : first, swapped ? first : second, op->ne[0]);
}
DEFINE_HANDLER(glu, op);

/* RMS_NORM, NORM, SCALE and UNARY. */
static bool accepts_map(const struct ggml_tensor *op)
{
    if (op->op == GGML_OP_UNARY && ggml_get_unary_op(op) != GGML_UNARY_OP_GELU &&
        ggml_get_unary_op(op) != GGML_UNARY_OP_SILU)
        return false;
    bool has_bias = op->op == GGML_OP_SCALE && float_parameter(op, 1) != 0;
    return has_float_rows(op) && has_float_rows(op->src[0]) && !has_bias;
}

static row_map_fn *map_of(const struct isa *isa, const struct ggml_tensor *op)
{
    switch (op->op) {
    case GGML_OP_RMS_NORM:
        return isa->rms_norm;
    case GGML_OP_NORM:
        return isa->layer_norm;
    case GGML_OP_SCALE:
        return isa->scale;
    default:
        return ggml_get_unary_op(op) == GGML_UNARY_OP_GELU ? isa->gelu : isa->silu;
    }
}

static void map_row(const struct isa *isa, const struct ggml_tensor *op, struct row_index at)
{
    map_of(isa, op)(row_at(op, at), row_at(op->src[0], at), float_parameter(op, 0), op->ne[0]);
}
DEFINE_HANDLER(map, op);

/* CPY and CONT, from floats. The source may be transposed if the result is floats too. */
static bool accepts_copy(const struct ggml_tensor *op)
{
    const struct ggml_tensor *from = op->src[0];
    return from->type == GGML_TYPE_F32 && ggml_are_same_shape(op, from) &&
           (has_float_rows(from) ? has_convertible_rows(op) : has_float_rows(op));
}

static void copy_row(const struct isa *isa, const struct ggml_tensor *op, struct row_index at)
{
    const float *in = row_at(op->src[0], at);
    size_t stride = op->src[0]->nb[0] / sizeof(float);
    if (stride == 1) {
        isa->from_floats(op->type, in, row_at(op, at), op->ne[0]);
        return;
    }
    float *out = row_at(op, at);
    for (int64_t i = 0; i < op->ne[0]; i++)
        out[i] = in[i * stride];
}
DEFINE_HANDLER(copy, op);

/* The row of `table` that the op's second input names for row `at`. */
static void *indexed_row(const struct ggml_tensor *op, const struct ggml_tensor *table,
                         struct row_index at)
{
    const struct ggml_tensor *indexes = op->src[1];
    const void *index = (char *)indexes->data + at.i1 * indexes->nb[0] +
                        at.i2 % indexes->ne[1] * indexes->nb[1] +
                        at.i3 % indexes->ne[2] * indexes->nb[2];
    at.i1 = indexes->type == GGML_TYPE_I64 ? *(const int64_t *)index : *(const int32_t *)index;
    if (at.i1 < 0 || at.i1 >= table->ne[1])
        BUG("%s asks for row %ld of %ld", op->name, (long)at.i1, (long)table->ne[1]);
    return row_at(table, at);
}

static bool accepts_get_rows(const struct ggml_tensor *op)
{
    const struct ggml_tensor *table = op->src[0];
    return has_float_rows(op) && table->nb[0] == ggml_type_size(table->type) &&
           (has_convertible_rows(table) || ggml_get_type_traits(table->type)->to_float);
}

static void get_rows_row(const struct isa *isa, const struct ggml_tensor *op, struct row_index at)
{
    const struct ggml_tensor *table = op->src[0];
    const void *in = indexed_row(op, table, at);
    if (has_convertible_rows(table))
        isa->to_floats(table->type, in, row_at(op, at), op->ne[0]);
    else
        ggml_get_type_traits(table->type)->to_float(in, row_at(op, at), op->ne[0]);
}
DEFINE_HANDLER(get_rows, op);

static bool accepts_set_rows(const struct ggml_tensor *op)
{
    return has_float_rows(op->src[0]) && has_convertible_rows(op);
}

static void set_rows_row(const struct isa *isa, const struct ggml_tensor *op, struct row_index at)
{
    isa->from_floats(op->type, row_at(op->src[0], at), indexed_row(op, op, at), op->ne[0]);
}
DEFINE_HANDLER(set_rows, op->src[0]);
