/* Products of F16 or F32 weights and F32 activations. */
#pragma once

#include "lib/kernels/simd/convert.h"
#include "lib/kernels/simd/float_tile.h"

#define FLOAT_PANEL_DEPTH 128
#define DOT_ROWS 4
#define DOT_COLUMNS_MAX 3

struct float_scratch {
    vfloat panel[FLOAT_PANEL_DEPTH][FLOAT_VECTORS];
    vfloat sums[COLUMNS_MAX][FLOAT_VECTORS];
};

/* The extra line keeps a tile's columns from all falling in one set of the cache. */
static size_t float_column_size(int64_t depth)
{
    return ROUND_UP(depth * sizeof(float), CACHE_LINE) + CACHE_LINE;
}

static size_t float_scratch_size(UNUSED int64_t depth)
{
    return sizeof(struct float_scratch);
}

static void copy_column(const float *column, void *prepared, int64_t depth)
{
    memcpy(prepared, column, depth * sizeof(float));
}

INLINE int element_size(enum ggml_type type)
{
    return type == GGML_TYPE_F16 ? sizeof(ggml_fp16_t) : sizeof(float);
}

/* For very few columns, transposing the weights would cost more than it saves. */
INLINE void dot_rows(enum ggml_type type, const struct product *product, int first,
                     int column_index)
{
    const char *rows[DOT_ROWS];
    UNROLLED (r, DOT_ROWS)
        rows[r] = product_row(product, MIN(first + r, product->n_rows - 1));
    const float *column = (const void *)(product->columns + column_index * product->column_stride);
    const char *ahead = rows[0] + DOT_ROWS * product->row_stride + READ_AHEAD_BYTES;
    vfloat sums[DOT_ROWS] = {0};
    int64_t whole = product->depth / LANES * LANES;
    for (int64_t k = 0; k < whole; k += LANES) {
        read_ahead(&ahead, DOT_ROWS * LANES * element_size(type));
        UNROLLED (r, DOT_ROWS)
            sums[r] = multiply_add(load_as_floats(type, rows[r], k), load(column + k), sums[r]);
    }
    UNROLLED (r, DOT_ROWS) {
        float sum = sum_lanes(sums[r]);
        for (int64_t k = whole; k < product->depth; k++)
            sum += element_as_float(type, rows[r], k) * column[k];
        if (first + r < product->n_rows)
            product->out[column_index][product->first_row + first + r] = sum;
    }
}

/* Transposes `count` elements of LANES rows, from element `first`, into every stride-th vector. */
INLINE void transpose_rows(enum ggml_type type, struct rows rows, int64_t first, int count,
                           vfloat *out, int stride)
{
    const int size = element_size(type), per_load = 32 / size;
    int k = 0;
    for (; k + per_load <= count; k += per_load) {
        vword words[8];
        load_8_words(rows, (first + k) * size, words);
        UNROLLED (i, per_load)
            out[(k + i) * stride] = type == GGML_TYPE_F16
                                        ? low_halves_to_floats(words[i / 2] >> (i % 2 * 16))
                                        : (vfloat)words[i % 8];
    }
    for (; k < count; k++)
        for (int r = 0; r < LANES; r++)
            out[k * stride][r] = element_as_float(type, rows.first + r * rows.stride, first + k);
}

INLINE void multiply_float_panel(enum ggml_type type, const struct product *product,
                                 struct float_scratch *scratch)
{
    struct rows rows[FLOAT_VECTORS];
    UNROLLED (v, FLOAT_VECTORS)
        rows[v] = product_rows(product, v * LANES);
    const vfloat ones[FLOAT_VECTORS] = {splat(1), splat(1), splat(1)};
    const char *ahead = product_row(product, FLOAT_PANEL_ROWS);
    for (int64_t k = 0; k < product->depth; k += FLOAT_PANEL_DEPTH) {
        int depth = MIN(product->depth - k, FLOAT_PANEL_DEPTH);
        for (int v = 0; v < FLOAT_VECTORS; v++) {
            read_ahead(&ahead, LANES * FLOAT_PANEL_DEPTH * element_size(type));
            transpose_rows(type, rows[v], k, depth, &scratch->panel[0][v], FLOAT_VECTORS);
        }
        struct float_columns columns = {(const float *)product->columns + k,
                                        product->column_stride / sizeof(float), 1};
        float_tiles(FLOAT_VECTORS, product->n_columns, (vfloat *)scratch->panel, columns, depth,
                    k ? ones : NULL, (vfloat *)scratch->sums);
    }
    for (int c = 0; c < product->n_columns; c++)
        UNROLLED (v, FLOAT_VECTORS)
            store_up_to(product->out[c] + product->first_row + v * LANES, scratch->sums[c][v],
                        product->n_rows - v * LANES);
}

INLINE void multiply_floats_of(enum ggml_type type, const struct product *product, void *scratch)
{
    if (product->n_columns > DOT_COLUMNS_MAX) {
        multiply_float_panel(type, product, scratch);
        return;
    }
    for (int first = 0; first < product->n_rows; first += DOT_ROWS)
        for (int c = 0; c < product->n_columns; c++)
            dot_rows(type, product, first, c);
}

KERNEL void multiply_floats(const struct product *product, void *scratch)
{
    if (product->type == GGML_TYPE_F16)
        multiply_floats_of(GGML_TYPE_F16, product, scratch);
    else
        multiply_floats_of(GGML_TYPE_F32, product, scratch);
}
