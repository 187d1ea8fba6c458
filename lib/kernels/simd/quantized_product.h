/* Products of quantized weights and 8-bit activations. Streams and tiles add the same terms in the
 * same order, so with them a column's result does not depend on what else is in its batch. */
#pragma once

#include "lib/kernels/simd/one_column.h"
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
INLINE void stream_rows(struct layout layout, const struct product *product, int first,
                        int n_columns)
{
    struct rows rows = product_rows(product, first);
    size_t span = LANES * rows.stride;
    vfloat sums[STREAM_COLUMNS_MAX];
    for (int c = 0; c < n_columns; c++)
        sums[c] = splat(0);

    struct group_sink sink = {
        .columns = product->columns,
        .column_stride = product->column_stride,
        .n_columns = n_columns,
        .sums = sums,
        .ahead = plan_streams(rows.first + span + READ_AHEAD_BYTES, span,
                              LANES * GROUP_SIZE * layout.block_size / layout.block_weights),
    };
    unpack_rows(layout, rows, product->depth, &sink);
    for (int c = 0; c < n_columns; c++)
        store_up_to(product->out[c] + product->first_row + first, sums[c], product->n_rows - first);
}

INLINE void multiply_tile(int bits, const struct product *product, const struct weight_group *panel,
                          int first_column, const char **ahead, size_t ahead_step)
{
    const struct tile_shape shape = {bits, TILE_VECTORS, QUANTIZED_TILE_COLUMNS};
    vfloat sums[QUANTIZED_TILE_COLUMNS * TILE_VECTORS];
    UNROLLED (i, shape.n_columns * shape.n_vectors)
        sums[i] = splat(0);
    const struct activation_group *columns[QUANTIZED_TILE_COLUMNS];
    UNROLLED (c, shape.n_columns)
        columns[c] = (const void *)(product->columns + (first_column + c) * product->column_stride);
    for (int64_t left = product->depth; left > 0; left -= GROUP_SIZE, panel += TILE_VECTORS) {
        for (size_t at = 0; at < ahead_step; at += CACHE_LINE)
            read_ahead(ahead, CACHE_LINE);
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

/* The next panel's weights are asked for during the first tiles. */
INLINE void multiply_tiles(int bits, const struct product *product,
                           const struct weight_group *panel)
{
    const char *ahead = product_row(product, QUANTIZED_PANEL_ROWS);
    const char *end = product_row(product, 2 * QUANTIZED_PANEL_ROWS);
    size_t n_steps =
        DIV_UP(product->n_columns, QUANTIZED_TILE_COLUMNS) * product->depth / GROUP_SIZE;
    size_t step = DIV_UP(end - ahead, n_steps);
    for (int c = 0; c < product->n_columns; c += QUANTIZED_TILE_COLUMNS)
        multiply_tile(bits, product, panel, c, &ahead, ahead < end ? step : 0);
}

#define DEFINE_TILES(bits)                                                                         \
    KERNEL __attribute__((noinline)) void multiply_tiles_##bits(const struct product *product,     \
                                                                const struct weight_group *panel)  \
    {                                                                                              \
        multiply_tiles(bits, product, panel);                                                      \
    }
DEFINE_TILES(4)
DEFINE_TILES(5)
DEFINE_TILES(6)
DEFINE_TILES(8)

INLINE void pack_panel(struct layout layout, const struct product *product,
                       struct weight_group *panel)
{
    for (int v = 0; v < TILE_VECTORS; v++) {
        struct group_sink sink = {.packs = true, .panel = panel + v};
        unpack_rows(layout, product_rows(product, v * LANES), product->depth, &sink);
    }
}

INLINE void stream_panel(struct layout layout, const struct product *product)
{
    for (int first = 0; first < product->n_rows; first += LANES) {
        if (product->n_columns == 1)
            stream_rows(layout, product, first, 1);
        else
            stream_rows(layout, product, first, product->n_columns);
    }
}

INLINE bool goes_along_rows(enum ggml_type type, const struct product *product)
{
    return LANES == 8 && product->n_columns == 1 &&
           (type == GGML_TYPE_Q4_K || type == GGML_TYPE_Q6_K);
}

/* A function for each type keeps the compiler's register allocation, and profiles, apart. */
#define DEFINE_PRODUCT(name, bits, ...)                                                            \
    KERNEL                                                                                         \
    __attribute__((noinline)) void multiply_##name(const struct product *product, void *panel)     \
    {                                                                                              \
        const struct layout layout = {GGML_TYPE_##name, bits, __VA_ARGS__};                        \
        if (goes_along_rows(layout.type, product)) {                                               \
            multiply_one_column(layout.type, layout.block_size, product, panel);                   \
        } else if (product->n_columns <= STREAM_COLUMNS_MAX) {                                     \
            stream_panel(layout, product);                                                         \
        } else {                                                                                   \
            pack_panel(layout, product, panel);                                                    \
            multiply_tiles_##bits(product, panel);                                                 \
        }                                                                                          \
    }
QUANTIZED_TYPES(DEFINE_PRODUCT)

KERNEL void multiply_quantized(const struct product *product, void *scratch)
{
#define PRODUCT_ENTRY(type, ...) [GGML_TYPE_##type] = multiply_##type,
    static void (*const by_type[GGML_TYPE_COUNT])(const struct product *,
                                                  void *) = {QUANTIZED_TYPES(PRODUCT_ENTRY)};
    if (product->is_cold) {
        const char *ahead = product_row(product, 0),
                   *end = product_row(product, LANES) + READ_AHEAD_BYTES;
        while (ahead < end)
            read_ahead(&ahead, 16 * CACHE_LINE);
    }
    by_type[product->type](product, scratch);
}
