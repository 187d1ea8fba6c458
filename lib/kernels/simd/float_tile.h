/* The inner loop of products in floats, shared by unquantized weights and attention. */
#pragma once

#include "lib/kernels/simd/vector.h"

#define FLOAT_VECTORS 3
#define FLOAT_PANEL_ROWS (FLOAT_VECTORS * LANES)
#define FLOAT_COLUMNS_MAX 8

/* Element k of column c is at data[c * column_stride + k * depth_stride]. */
struct float_columns {
    const float *data;
    size_t column_stride, depth_stride;
};

/* sums[c][v] = sums[c][v] * keep[v] + the sum over k of panel[k][v] * (element k of column c).
 * With no `keep`, the sums are not read. n_vectors and n_columns are constants. */
INLINE void float_tile(int n_vectors, int n_columns, const vfloat *panel,
                       struct float_columns columns, int depth, const vfloat *keep, vfloat *sums)
{
    vfloat tile[FLOAT_COLUMNS_MAX][FLOAT_VECTORS];
    UNROLLED (c, n_columns)
        UNROLLED (v, n_vectors)
            tile[c][v] = keep ? sums[c * n_vectors + v] * keep[v] : splat(0);
    for (int k = 0; k < depth; k++, panel += n_vectors) {
        vfloat rows[FLOAT_VECTORS];
        UNROLLED (v, n_vectors) {
            rows[v] = panel[v];
            KEEP_ORDER(rows[v]);
        }
        UNROLLED (c, n_columns) {
            vfloat element =
                splat(columns.data[c * columns.column_stride + k * columns.depth_stride]);
            UNROLLED (v, n_vectors)
                tile[c][v] = multiply_add(rows[v], element, tile[c][v]);
        }
    }
    UNROLLED (c, n_columns)
        UNROLLED (v, n_vectors)
            sums[c * n_vectors + v] = tile[c][v];
}

/* The same for any number of columns, which it rounds up to a whole tile. */
INLINE void float_tiles(int n_vectors, int n_columns, const vfloat *panel,
                        struct float_columns columns, int depth, const vfloat *keep, vfloat *sums)
{
    const int width = MAX(FLOAT_TILE_COLUMNS, n_vectors == 1 ? FLOAT_COLUMNS_MAX : 0);
    for (int c = 0; c < n_columns; c += width) {
        float_tile(n_vectors, width, panel, columns, depth, keep, sums + c * n_vectors);
        columns.data += width * columns.column_stride;
    }
}
