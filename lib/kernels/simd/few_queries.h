/* Attention for too few queries to fill a vector, as in decoding. Here the lanes run along a head,
 * and keys and values are used straight from the cache. */
#pragma once

#include "lib/kernels/simd/cells.h"

#define FEW_AT_ONCE 3
#define FEW_QUERIES_MAX (LANES > 8 ? 9 : 6)
#define FEW_BLOCK_CELLS 64
#define FEW_VALUE_VECTORS 4

struct few_query {
    vfloat query[HEAD_SIZE_MAX / LANES], result[HEAD_SIZE_MAX / LANES];
    vfloat scores[FEW_BLOCK_CELLS / LANES];
    vfloat total; /* of the weights, once summed across lanes */
    float peak, keep;
};

/* A block of the attention's cells. */
struct cell_block {
    const int32_t *cells;
    int count;
    int n_following; /* cells after these, for reading ahead */
};

static bool has_few_queries(const struct attention *attention)
{
    return attention->n_queries <= FEW_QUERIES_MAX && attention->keys.size % LANES == 0 &&
           attention->values.size % (FEW_VALUE_VECTORS * LANES) == 0 &&
           attention->keys.type == attention->values.type;
}

/* The sums across the lanes of four vectors. */
INLINE __m128 sum_four(vfloat v[4])
{
    vword pairs[2];
    UNROLLED (i, 2) {
        vword a = (vword)v[2 * i], b = (vword)v[2 * i + 1];
        pairs[i] =
            (vword)((vfloat)interleave_words(a, b, false) + (vfloat)interleave_words(a, b, true));
    }
    __m256 eight = fold_sum((vfloat)interleave_pairs(pairs[0], pairs[1], false) +
                            (vfloat)interleave_pairs(pairs[0], pairs[1], true));
    return _mm256_castps256_ps128(eight) + _mm256_extractf128_ps(eight, 1);
}

INLINE void score_four_cells(enum ggml_type type, const struct cache_head *keys,
                             struct cell_block block, int first, struct few_query *few)
{
    const char *rows[4];
    vfloat sums[FEW_AT_ONCE][4];
    UNROLLED (c, 4) {
        rows[c] = cell_row(keys, block.cells[MIN(first + c, block.count - 1)]);
        UNROLLED (q, FEW_AT_ONCE)
            sums[q][c] = splat(0);
    }
    for (size_t i = 0; i < (size_t)keys->size / LANES; i++) {
        UNROLLED (c, 4) {
            vfloat key = load_as_floats(type, rows[c], i * LANES);
            UNROLLED (q, FEW_AT_ONCE)
                sums[q][c] = multiply_add(key, few[q].query[i], sums[q][c]);
        }
    }
    UNROLLED (q, FEW_AT_ONCE)
        _mm_storeu_ps((float *)few[q].scores + first, sum_four(sums[q]));
}

KERNEL void mask_few_scores(const struct attention *attention, struct cell_block block,
                            struct few_query *few)
{
    for (int i = 0; i < block.count; i++)
        if (needs_mask(attention, block.cells[i]))
            for (int q = 0; q < attention->n_queries; q++)
                ((float *)few[q].scores)[i] += _cvtsh_ss(attention->masks[q][block.cells[i]]);
}

/* Turns scores into weights, and notes how much earlier weights shrink under the new peak. */
KERNEL void weigh_few_scores(struct few_query *few, int count)
{
    for (int i = count; i < FEW_BLOCK_CELLS; i++)
        ((float *)few->scores)[i] = -INFINITY;
    vfloat peaks = splat(few->peak);
    UNROLLED (i, FEW_BLOCK_CELLS / LANES)
        peaks = larger(peaks, few->scores[i]);
    float peak = few->peak;
    UNROLLED (lane, LANES)
        peak = MAX(peak, peaks[lane]);
    few->keep = exponential(splat(few->peak - peak))[0];
    few->peak = peak;
    few->total *= few->keep;
    UNROLLED (i, FEW_BLOCK_CELLS / LANES) {
        few->scores[i] = exponential(few->scores[i] - peak);
        few->total += few->scores[i];
    }
}

/* Adds the weighted values to FEW_VALUE_VECTORS vectors of the results, from vector `first`. */
INLINE void add_few_values(enum ggml_type type, const struct attention *attention,
                           struct cell_block block, size_t first, struct few_query *few)
{
    vfloat sums[FEW_AT_ONCE][FEW_VALUE_VECTORS];
    UNROLLED (q, FEW_AT_ONCE)
        UNROLLED (v, FEW_VALUE_VECTORS)
            sums[q][v] = few[q].result[first + v] * few[q].keep;
    for (int i = 0; i < block.count; i++) {
        if (i < block.n_following)
            read_cell_ahead(&attention->keys, block.cells[block.count + i]);
        const char *row = cell_row(&attention->values, block.cells[i]);
        UNROLLED (v, FEW_VALUE_VECTORS) {
            vfloat value = load_as_floats(type, row, (first + v) * LANES);
            UNROLLED (q, FEW_AT_ONCE)
                sums[q][v] = multiply_add(value, splat(((float *)few[q].scores)[i]), sums[q][v]);
        }
    }
    UNROLLED (q, FEW_AT_ONCE)
        UNROLLED (v, FEW_VALUE_VECTORS)
            few[q].result[first + v] = sums[q][v];
}

/* The block's values are asked for while its keys are used, and the next keys during the values. */
INLINE void attend_few_block(enum ggml_type type, const struct attention *attention,
                             struct cell_block block, struct few_query *few)
{
    for (int first = 0; first < block.count; first += 4) {
        for (int i = first; i < MIN(first + 4, block.count); i++)
            read_cell_ahead(&attention->values, block.cells[i]);
        for (int q = 0; q < attention->n_queries; q += FEW_AT_ONCE)
            score_four_cells(type, &attention->keys, block, first, few + q);
    }
    mask_few_scores(attention, block, few);
    for (int q = 0; q < ROUND_UP(attention->n_queries, FEW_AT_ONCE); q++)
        weigh_few_scores(few + q, block.count);
    for (int q = 0; q < attention->n_queries; q += FEW_AT_ONCE) {
        for (int v = 0; v < attention->values.size / LANES; v += FEW_VALUE_VECTORS) {
            add_few_values(type, attention, block, v, few + q);
            block.n_following = 0;
        }
    }
}

KERNEL void attend_few(const struct attention *attention, struct few_query *few)
{
    for (int q = 0; q < ROUND_UP(attention->n_queries, FEW_AT_ONCE); q++) {
        load_query(attention, q, (float *)few[q].query);
        memset(few[q].result, 0, attention->values.size * sizeof(float));
        few[q].total = splat(0);
        few[q].peak = -FLT_MAX;
    }
    for (int i = 0; i < MIN(attention->n_cells, FEW_BLOCK_CELLS); i++)
        read_cell_ahead(&attention->keys, attention->cells[i]);
    for (int first = 0; first < attention->n_cells; first += FEW_BLOCK_CELLS) {
        int left = attention->n_cells - first, count = MIN(left, FEW_BLOCK_CELLS);
        struct cell_block block = {attention->cells + first, count, left - count};
        FOR_ROW_TYPE(attention->keys.type, attend_few_block, attention, block, few);
    }
    for (int q = 0; q < attention->n_queries; q++)
        finish_query(attention, q, (float *)few[q].result, few[q].peak, sum_lanes(few[q].total));
}
