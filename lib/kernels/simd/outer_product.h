/* Sums of outer products, for training. Its matrices have strides that are powers of two, which
 * share few sets of a cache, so x is packed a block at a time. Most of attention's y is masked to
 * zero, and is passed over. */
#pragma once

#include "lib/kernels/simd/vector.h"

#define OUTER_VECTORS (LANES / 4) /* 24 sums fit in AVX-512's registers, and 12 in AVX2's */
#define OUTER_TILE_ROWS (OUTER_VECTORS * LANES)
#define OUTER_COLUMNS 6
#define OUTER_ROWS 64
#define OUTER_DEPTH 64

/* Rows of x from `row`, at the depths from `first`. */
struct outer_block {
    int64_t row, first;
    int n_rows, depth;
    vfloat x[OUTER_ROWS / OUTER_TILE_ROWS][OUTER_DEPTH][OUTER_VECTORS];
};

/* A tile's columns of y in a block. Those past the last repeat it, and are not stored. */
struct outer_columns {
    int first;
    const float *y[OUTER_COLUMNS];
};

INLINE void pack_outer_block(const struct outer_product *product, struct outer_block *block)
{
    for (int k = 0; k < block->depth; k++) {
        const float *x = product->x + (block->first + k) * product->x_stride + block->row;
        for (int r = 0; r < block->n_rows; r += OUTER_TILE_ROWS)
            UNROLLED (v, OUTER_VECTORS)
                block->x[r / OUTER_TILE_ROWS][k][v] =
                    load_up_to(x + r + v * LANES, block->n_rows - r - v * LANES);
    }
}

INLINE bool has_bits(vword words)
{
    return sum_lanes(to_float((words << 1) != 0)) != 0; /* the shift drops the sign of -0 */
}

/* Reads whole vectors, so it says no at the matrix's edges. */
INLINE bool are_zero(const struct outer_product *product, const struct outer_block *block,
                     const struct outer_columns *columns)
{
    if (columns->y[0][0] != 0 || block->depth < OUTER_DEPTH ||
        columns->first + LANES > product->n_columns)
        return false;
    vword any = {0};
    if (product->y_depth_stride == 1) {
        UNROLLED (c, OUTER_COLUMNS)
            UNROLLED (k, OUTER_DEPTH / LANES)
                any |= (vword)load(columns->y[c] + k * LANES);
    } else if (product->y_column_stride == 1) {
        for (int k = 0; k < OUTER_DEPTH; k++)
            any |= (vword)load(columns->y[0] + k * product->y_depth_stride);
    } else {
        return false;
    }
    return !has_bits(any);
}

/* `is_whole` is a constant. */
INLINE void outer_tile(bool is_whole, const struct outer_product *product,
                       const struct outer_block *block, const struct outer_columns *columns,
                       int row)
{
    vfloat sums[OUTER_COLUMNS][OUTER_VECTORS];
    UNROLLED (c, OUTER_COLUMNS)
        UNROLLED (v, OUTER_VECTORS)
            sums[c][v] = splat(0);
    for (int64_t k = 0, at = 0; k < block->depth; k++, at += product->y_depth_stride) {
        vfloat rows[OUTER_VECTORS];
        UNROLLED (v, OUTER_VECTORS) {
            rows[v] = block->x[row / OUTER_TILE_ROWS][k][v];
            KEEP_ORDER(rows[v]);
        }
        UNROLLED (c, OUTER_COLUMNS) {
            vfloat element = splat(columns->y[c][at]);
            UNROLLED (v, OUTER_VECTORS)
                sums[c][v] = multiply_add(rows[v], element, sums[c][v]);
        }
    }
    UNROLLED (c, OUTER_COLUMNS) {
        if (columns->first + c >= product->n_columns)
            break;
        float *out = product->out + (columns->first + c) * product->out_stride + block->row + row;
        UNROLLED (v, OUTER_VECTORS) {
            int left = is_whole ? LANES : block->n_rows - row - v * LANES;
            if (block->first > 0)
                sums[c][v] += load_up_to(out + v * LANES, left);
            store_up_to(out + v * LANES, sums[c][v], left);
        }
    }
}

INLINE void multiply_outer_block(const struct outer_product *product,
                                 const struct outer_block *block)
{
    struct outer_columns columns;
    for (columns.first = 0; columns.first < product->n_columns; columns.first += OUTER_COLUMNS) {
        UNROLLED (c, OUTER_COLUMNS)
            columns.y[c] =
                product->y + block->first * product->y_depth_stride +
                MIN(columns.first + c, product->n_columns - 1) * product->y_column_stride;
        if (block->first > 0 && are_zero(product, block, &columns))
            continue;
        for (int row = 0; row < block->n_rows; row += OUTER_TILE_ROWS) {
            if (block->n_rows - row >= OUTER_TILE_ROWS)
                outer_tile(true, product, block, &columns, row);
            else
                outer_tile(false, product, block, &columns, row);
        }
    }
}

KERNEL void multiply_outer(const struct outer_product *product)
{
    struct outer_block block;
    for (block.row = 0; block.row < product->n_rows; block.row += OUTER_ROWS) {
        block.n_rows = MIN(product->n_rows - block.row, OUTER_ROWS);
        for (block.first = 0; block.first < product->depth; block.first += OUTER_DEPTH) {
            block.depth = MIN(product->depth - block.first, OUTER_DEPTH);
            pack_outer_block(product, &block);
            multiply_outer_block(product, &block);
        }
    }
}
