/* Attention over a list of cells, a block at a time, with a running softmax.
 *
 * Each lane holds a different query. A cell's key and value are then read and converted once for
 * every query of the head group, and the softmax needs no sum across lanes. */
#pragma once

#include <float.h>

#include "lib/kernels/simd/float_product.h"

#define BLOCK_CELLS 32
/* A constant, so that a tile reaches all its rows from one pointer. */
#define BLOCK_STRIDE (HEAD_SIZE_MAX + 16)

struct attention_state {
    vfloat queries[HEAD_SIZE_MAX * FLOAT_VECTORS]; /* [element][vector] */
    vfloat results[HEAD_SIZE_MAX * FLOAT_VECTORS]; /* [element][vector] */
    vfloat scores[BLOCK_CELLS * FLOAT_VECTORS];    /* [cell][vector] */
    vfloat peak[FLOAT_VECTORS], total[FLOAT_VECTORS];
    float block[BLOCK_CELLS * BLOCK_STRIDE]; /* keys, then values */
};

KERNEL void scan_mask(const ggml_fp16_t *mask, int64_t n, uint64_t *visible, uint64_t *zero)
{
    const ggml_fp16_t hidden = 0xfc00; /* -INFINITY */
    int64_t i = 0;
    for (; i + 32 <= n; i += 32) {
        __m256i a = _mm256_loadu_si256((const void *)(mask + i));
        __m256i b = _mm256_loadu_si256((const void *)(mask + i + 16));
        uint32_t equal[2];
        UNROLLED (j, 2) {
            __m256i wanted = _mm256_set1_epi16(j ? 0 : (short)hidden);
            __m256i bytes =
                _mm256_packs_epi16(_mm256_cmpeq_epi16(a, wanted), _mm256_cmpeq_epi16(b, wanted));
            equal[j] =
                _mm256_movemask_epi8(_mm256_permute4x64_epi64(bytes, _MM_SHUFFLE(3, 1, 2, 0)));
        }
        visible[i / 64] |= (uint64_t)~equal[0] << i % 64;
        zero[i / 64] |= (uint64_t)equal[1] << i % 64;
    }
    for (; i < n; i++) {
        visible[i / 64] |= (uint64_t)(mask[i] != hidden) << i % 64;
        zero[i / 64] |= (uint64_t)(mask[i] == 0) << i % 64;
    }
}

INLINE bool needs_mask(const struct attention *attention, uint32_t cell)
{
    return !(attention->unmasked[cell / 64] >> cell % 64 & 1);
}

INLINE void read_cell_ahead(const struct cache_head *head, int32_t cell, size_t row_size)
{
    struct read_ahead ahead = {(uintptr_t)(head->data + cell * head->stride), row_size};
    read_ahead(&ahead);
}

/* Converts a block's keys or values, and asks for those of the next block. */
KERNEL void load_block(const struct attention *attention, const struct cache_head *head, int first,
                       int count, float *block)
{
    size_t row_size = ggml_row_size(head->type, head->size);
    const int32_t *cells = attention->cells + first;
    for (int i = 0; i < count; i++) {
        if (first + i + BLOCK_CELLS < attention->n_cells)
            read_cell_ahead(head, cells[i + BLOCK_CELLS], row_size);
        row_to_floats(head->type, head->data + cells[i] * head->stride, block + i * BLOCK_STRIDE,
                      head->size);
    }
}

INLINE void begin_queries(int n_vectors, const struct attention *attention,
                          struct attention_state *state)
{
    for (int v = 0; v < n_vectors; v++) {
        const char *rows[LANES];
        for (int i = 0; i < LANES; i++)
            rows[i] =
                (const char *)attention->queries[MIN(v * LANES + i, attention->n_queries - 1)];
        transpose_rows(GGML_TYPE_F32, rows, 0, attention->keys.size, state->queries + v, n_vectors);
        state->peak[v] = splat(-FLT_MAX);
        state->total[v] = splat(0);
    }
    for (int i = 0; i < attention->keys.size * n_vectors; i++)
        state->queries[i] *= attention->scale;
    memset(state->results, 0, attention->values.size * n_vectors * sizeof(vfloat));
}

INLINE void add_masks(int n_vectors, const struct attention *attention, int first, int count,
                      vfloat *scores)
{
    for (int i = 0; i < count; i++) {
        int32_t cell = attention->cells[first + i];
        if (!needs_mask(attention, cell))
            continue;
        ggml_fp16_t masks[FLOAT_PANEL_ROWS] = {0};
        for (int q = 0; q < attention->n_queries; q++)
            masks[q] = attention->masks[q][cell];
        UNROLLED (v, n_vectors)
            scores[i * n_vectors + v] += load_halves(masks + v * LANES);
    }
}

/* Turns scores into weights. keep[] is how much earlier weights shrink under the new peak. */
INLINE void weigh_scores(int n_vectors, struct attention_state *state, int count, vfloat *keep)
{
    UNROLLED (v, n_vectors) {
        vfloat *scores = state->scores + v, peak = state->peak[v];
        for (int i = 0; i < count; i++)
            peak = larger(peak, scores[i * n_vectors]);
        keep[v] = exponential(state->peak[v] - peak);
        vfloat total = state->total[v] * keep[v];
        for (int i = 0; i < count; i++) {
            scores[i * n_vectors] = exponential(scores[i * n_vectors] - peak);
            total += scores[i * n_vectors];
        }
        state->peak[v] = peak;
        state->total[v] = total;
    }
}

INLINE void finish_queries(int n_vectors, const struct attention *attention,
                           const struct attention_state *state)
{
    for (int q = 0; q < attention->n_queries; q++) {
        int v = q / LANES, lane = q % LANES;
        float total = state->total[v][lane], inverse = total == 0 ? 0 : 1 / total;
        for (int i = 0; i < attention->values.size; i++)
            attention->out[q][i] = state->results[i * n_vectors + v][lane] * inverse;
        if (attention->log_sums)
            attention->log_sums[q] = state->peak[v][lane] + logf(total);
    }
}

INLINE void attend_in_lanes(int n_vectors, const struct attention *attention,
                            struct attention_state *state)
{
    const struct float_columns by_cell = {state->block, BLOCK_STRIDE, 1};
    const struct float_columns by_element = {state->block, 1, BLOCK_STRIDE};
    begin_queries(n_vectors, attention, state);
    for (int first = 0; first < attention->n_cells; first += BLOCK_CELLS) {
        int count = MIN(attention->n_cells - first, BLOCK_CELLS);
        vfloat keep[FLOAT_VECTORS];
        load_block(attention, &attention->keys, first, count, state->block);
        float_tiles(n_vectors, count, state->queries, by_cell, attention->keys.size, NULL,
                    state->scores);
        add_masks(n_vectors, attention, first, count, state->scores);
        weigh_scores(n_vectors, state, count, keep);
        load_block(attention, &attention->values, first, count, state->block);
        float_tiles(n_vectors, attention->values.size, state->scores, by_element, count, keep,
                    state->results);
    }
    finish_queries(n_vectors, attention, state);
}

KERNEL void attend(const struct attention *attention, void *scratch)
{
    if (attention->n_queries <= LANES)
        attend_in_lanes(1, attention, scratch);
    else if (attention->n_queries <= 2 * LANES)
        attend_in_lanes(2, attention, scratch);
    else
        attend_in_lanes(3, attention, scratch);
}
