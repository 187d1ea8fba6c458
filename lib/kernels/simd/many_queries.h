/* Attention over a list of cells, a block at a time, with a running softmax.
 *
 * Each lane holds a different query. A cell's key and value are then read and converted once for
 * every query of the head group, and the softmax needs no sum across lanes. */
#pragma once

#include "lib/kernels/simd/cells.h"
#include "lib/kernels/simd/float_product.h"

#define BLOCK_CELLS 32
/* A constant, so that a tile reaches all its rows from one pointer. */
#define BLOCK_STRIDE (HEAD_SIZE_MAX + 16)

struct attention_state {
    vfloat queries[HEAD_SIZE_MAX * FLOAT_VECTORS]; /* [element][vector] */
    vfloat results[HEAD_SIZE_MAX * FLOAT_VECTORS]; /* [element][vector] */
    vfloat scores[BLOCK_CELLS * FLOAT_VECTORS];    /* [cell][vector] */
    vfloat peak[FLOAT_VECTORS], total[FLOAT_VECTORS];
    float block[BLOCK_CELLS * BLOCK_STRIDE]; /* rows of queries, keys, values or results */
};

INLINE void convert_block(enum ggml_type type, const struct attention *attention,
                          struct cache_head head, int first, int count, float *block)
{
    const int32_t *cells = attention->cells + first;
    int n_ahead = attention->n_cells - first - BLOCK_CELLS;
    for (int i = 0; i < count; i++) {
        if (i < n_ahead)
            read_cell_ahead(&head, cells[i + BLOCK_CELLS]);
        convert_row(type, cell_row(&head, cells[i]), block + i * BLOCK_STRIDE, head.size);
    }
}

/* Converts a block's keys or values, and asks for those of the next block. */
KERNEL void load_block(const struct attention *attention, const struct cache_head *head, int first,
                       int count, float *block)
{
    FOR_ROW_TYPE(head->type, convert_block, attention, *head, first, count, block);
}

INLINE void begin_queries(int n_vectors, const struct attention *attention,
                          struct attention_state *state)
{
    for (int v = 0; v < n_vectors; v++) {
        for (int i = 0; i < LANES; i++)
            load_query(attention, v * LANES + i, state->block + i * BLOCK_STRIDE);
        struct rows rows = {(const char *)state->block, BLOCK_STRIDE * sizeof(float)};
        transpose_rows(GGML_TYPE_F32, rows, 0, attention->keys.size, state->queries + v, n_vectors);
        state->peak[v] = splat(-FLT_MAX);
        state->total[v] = splat(0);
    }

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
                           struct attention_state *state)
{
    for (int v = 0; v < n_vectors; v++) {
        for (int i = 0; i < attention->values.size; i += LANES) {
            struct rows elements = {(const char *)&state->results[i * n_vectors + v],
                                    n_vectors * sizeof(vfloat)};
            transpose_rows(GGML_TYPE_F32, elements, 0, LANES, (vfloat *)(state->block + i),
                           BLOCK_STRIDE / LANES);
        }
        for (int lane = 0; lane < MIN(LANES, attention->n_queries - v * LANES); lane++)
            finish_query(attention, v * LANES + lane, state->block + lane * BLOCK_STRIDE,
                         state->peak[v][lane], state->total[v][lane]);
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

KERNEL void attend_many(const struct attention *attention, struct attention_state *state)
{
    if (attention->n_queries <= LANES)
        attend_in_lanes(1, attention, state);
    else if (attention->n_queries <= 2 * LANES)
        attend_in_lanes(2, attention, state);
    else
        attend_in_lanes(3, attention, state);
}
