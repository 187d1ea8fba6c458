/* Sums of outer products, read where they lie: training's matrices are used once, so packing them
 * would not pay. */
#pragma once

#include "lib/kernels/simd/vector.h"

#define OUTER_VECTORS (LANES / 4) /* 24 sums fit in AVX-512's registers, and 12 in AVX2's */
#define OUTER_COLUMNS 6

/* n_vectors and is_whole are constants. Columns past the last repeat it, and are not stored. */
INLINE void outer_tile(int n_vectors, bool is_whole, const struct outer_product *product, int row,
                       int column)
{
    const float *x = product->x + row, *y[OUTER_COLUMNS];
    const int64_t left = is_whole ? n_vectors * LANES : product->n_rows - row;
    vfloat sums[OUTER_COLUMNS][OUTER_VECTORS];
    UNROLLED (c, OUTER_COLUMNS) {
        y[c] = product->y + MIN(column + c, product->n_columns - 1) * product->y_column_stride;
        UNROLLED (v, n_vectors)
            sums[c][v] = splat(0);
    }
    for (int64_t k = 0, at = 0; k < product->depth; k++) {
        vfloat rows[OUTER_VECTORS];
        UNROLLED (v, n_vectors) {
            rows[v] = load_up_to(x + v * LANES, left - v * LANES);
            KEEP_ORDER(rows[v]);
        }
        UNROLLED (c, OUTER_COLUMNS) {
            vfloat element = splat(y[c][at]);
            UNROLLED (v, n_vectors)
                sums[c][v] = multiply_add(rows[v], element, sums[c][v]);
        }
        x += product->x_stride;
        at += product->y_depth_stride;
    }
    UNROLLED (c, OUTER_COLUMNS) {
        if (column + c >= product->n_columns)
            break;
        float *out = product->out + (column + c) * product->out_stride + row;
        UNROLLED (v, n_vectors)
            store_up_to(out + v * LANES, sums[c][v], left - v * LANES);
    }
}

KERNEL void multiply_outer(const struct outer_product *product)
{
    for (int column = 0; column < product->n_columns; column += OUTER_COLUMNS) {
        int row = 0;
        for (; row + OUTER_VECTORS * LANES <= product->n_rows; row += OUTER_VECTORS * LANES)
            outer_tile(OUTER_VECTORS, true, product, row, column);
        for (; row + LANES <= product->n_rows; row += LANES)
            outer_tile(1, true, product, row, column);
        if (row < product->n_rows)
            outer_tile(1, false, product, row, column);
    }
}
