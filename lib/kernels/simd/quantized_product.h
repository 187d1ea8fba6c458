/* Products of quantized weights and 8-bit activations. Both ways of doing them add the same terms
 * in the same order, so a column's result does not depend on what else is in its batch. */
#pragma once

#include "lib/kernels/simd/unpack.h"

#define QUANTIZED_PANEL_ROWS (TILE_VECTORS * LANES)
#define STREAM_COLUMNS_MAX 16

static size_t quantized_column_size(int64_t depth)
{
    return depth / GROUP_SIZE * sizeof(struct activation_group);
}

static size_t quantized_scratch_size(int64_t depth)
{
    return depth / GROUP_SIZE * TILE_VECTORS * sizeof(struct weight_group);
}

/* For a few columns, where the time goes in reading the weights: uses each group as it is
 * unpacked, while the next LANES rows are on their way from memory. */
INLINE void stream_rows(enum ggml_type type, const struct product *product, int first,
                        int n_columns)
{
    const char *rows[LANES];
    point_at_rows(product, first, LANES, rows);
    vfloat sums[STREAM_COLUMNS_MAX];
    for (int c = 0; c < n_columns; c++)
        sums[c] = splat(0);
    size_t span = LANES * product->row_stride;
    struct group_sink sink = {
        .columns = product->columns,
        .column_stride = product->column_stride,
        .n_columns = n_columns,
        .sums = sums,
        .ahead = {(uintptr_t)rows[0] + span, span / (product->depth / GROUP_SIZE)},
    };
    unpack_rows(type, rows, product->depth, &sink);
    for (int c = 0; c < n_columns; c++)
        store_up_to(product->out[c] + product->first_row + first, sums[c], product->n_rows - first);
}

INLINE void multiply_tile(int bits, const struct product *product, const struct weight_group *panel,
                          int first_column)
{
    const struct tile_shape shape = {bits, TILE_VECTORS, QUANTIZED_TILE_COLUMNS};
    vfloat sums[QUANTIZED_TILE_COLUMNS * TILE_VECTORS];
    UNROLLED (i, shape.n_columns * shape.n_vectors)
        sums[i] = splat(0);
    const struct activation_group *columns[QUANTIZED_TILE_COLUMNS];
    UNROLLED (c, shape.n_columns)
        columns[c] = (const void *)(product->columns + (first_column + c) * product->column_stride);
    for (int64_t left = product->depth; left > 0; left -= GROUP_SIZE, panel += TILE_VECTORS) {
        multiply_group(shape, panel, columns, sums);
        UNROLLED (c, shape.n_columns)
            columns[c]++;
    }
    UNROLLED (c, shape.n_columns)
        if (first_column + c < product->n_columns)
            UNROLLED (v, shape.n_vectors)
                store_up_to(product->out[first_column + c] + product->first_row + v * LANES,
                            sums[c * TILE_VECTORS + v], product->n_rows - v * LANES);
}

#define DEFINE_TILES(bits)                                                                         \
    KERNEL __attribute__((noinline)) void multiply_tiles_##bits(const struct product *product,     \
                                                                const struct weight_group *panel)  \
    {                                                                                              \
        for (int c = 0; c < product->n_columns; c += QUANTIZED_TILE_COLUMNS)                       \
            multiply_tile(bits, product, panel, c);                                                \
    }
DEFINE_TILES(4)
DEFINE_TILES(5)
DEFINE_TILES(6)
DEFINE_TILES(8)

INLINE void pack_panel(enum ggml_type type, const struct product *product,
                       struct weight_group *panel)
{
    for (int v = 0; v < TILE_VECTORS; v++) {
        const char *rows[LANES];
        point_at_rows(product, v * LANES, LANES, rows);
        struct group_sink sink = {.packs = true, .panel = panel + v};
        unpack_rows(type, rows, product->depth, &sink);
    }
}

/* A function for each type keeps the compiler's register allocation, and profiles, apart. */
#define DEFINE_PRODUCT(type, bits)                                                                 \
    KERNEL                                                                                         \
        __attribute__((noinline)) void multiply_##type(const struct product *product, void *panel) \
    {                                                                                              \
        if (product->n_columns > STREAM_COLUMNS_MAX) {                                             \
            pack_panel(GGML_TYPE_##type, product, panel);                                          \
            multiply_tiles_##bits(product, panel);                                                 \
            return;                                                                                \
        }                                                                                          \
        for (int first = 0; first < product->n_rows; first += LANES) {                             \
            if (product->n_columns == 1)                                                           \
                stream_rows(GGML_TYPE_##type, product, first, 1);                                  \
            else                                                                                   \
                stream_rows(GGML_TYPE_##type, product, first, product->n_columns);                 \
        }                                                                                          \
    }
QUANTIZED_TYPES(DEFINE_PRODUCT)

static void multiply_quantized(const struct product *product, void *scratch)
{
#define PRODUCT_ENTRY(type, bits) [GGML_TYPE_##type] = multiply_##type,
    static void (*const by_type[GGML_TYPE_COUNT])(const struct product *,
                                                  void *) = {QUANTIZED_TYPES(PRODUCT_ENTRY)};
    by_type[product->type](product, scratch);
}
