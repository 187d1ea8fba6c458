/* Every kernel, compiled for the instruction set of the file that includes this. */
#pragma once

#include "lib/kernels/simd/convert.h"
#include "lib/kernels/simd/few_queries.h"
#include "lib/kernels/simd/float_product.h"
#include "lib/kernels/simd/gradients.h"
#include "lib/kernels/simd/many_queries.h"
#include "lib/kernels/simd/outer_product.h"
#include "lib/kernels/simd/quantized_product.h"
#include "lib/kernels/simd/rows.h"

static void attend(const struct attention *attention, void *scratch)
{
    if (has_few_queries(attention))
        attend_few(attention, scratch);
    else
        attend_many(attention, scratch);
}

static const struct isa table = {
    .name = ISA_NAME,
    .quantized = {QUANTIZED_PANEL_ROWS, quantized_column_size, quantized_scratch_size,
                  quantize_column, multiply_quantized},
    .floating = {FLOAT_PANEL_ROWS, float_column_size, float_scratch_size, copy_column,
                 multiply_floats},
    .attention_queries = FLOAT_PANEL_ROWS,
    .attention_scratch =
        sizeof(struct attention_state) + FEW_QUERIES_MAX * sizeof(struct few_query),
    .attend = attend,
    .scan_mask = scan_mask,
    .to_floats = row_to_floats,
    .from_floats = row_from_floats,
    .add = row_add,
    .multiply = row_multiply,
    .divide = row_divide,
    .swiglu = row_swiglu,
    .geglu = row_geglu,
    .rms_norm = row_rms_norm,
    .layer_norm = row_layer_norm,
    .scale = row_scale,
    .gelu = row_gelu,
    .silu = row_silu,
    .rotate_neighbours = row_rotate_neighbours,
    .rotate_halves = row_rotate_halves,
    .multiply_outer = multiply_outer,
    .soft_max = row_soft_max,
    .soft_max_back = row_soft_max_back,
    .rms_norm_back = row_rms_norm_back,
    .silu_back = row_silu_back,
};
