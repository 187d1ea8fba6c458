/* The one form that every quantized type is unpacked to, and the arithmetic on it.
 *
 * Each lane holds a different row of weights, so no sum ever crosses lanes, and a type's scales
 * are decoded for LANES rows at once. */
#pragma once

#include "lib/kernels/simd/vector.h"

#define GROUP_WORDS (GROUP_SIZE / 4)
#define TILE_VECTORS 2
#define STREAM_COLUMNS_AT_ONCE 2

/* 32 weights of each of LANES rows. What they mean depends on how many bits they have:
 *   8      scale * (q - 128)
 *   6      scale * (q - 32) for the first 16, and extra * (q - 32) for the rest
 *   4, 5   scale * q + extra */
struct weight_group {
    vword q[GROUP_WORDS];
    vfloat scale, extra;
};

/* The extent of a tile, and the width of its weights. All are constants where it is used. */
struct tile_shape {
    int bits, n_vectors, n_columns;
};

INLINE int32_t dot_start(const struct activation_group *column, int bits, int first_step)
{
    if (bits == 6)
        return column->minus_32_half_sum[first_step != 0];
    return bits == 8 && !SUMS_ARE_NARROW ? column->minus_128_sum : 0;
}

/* Adds the products of those words of a group that share a scale. */
INLINE void multiply_words(struct tile_shape shape, int first, int count,
                           const struct weight_group *weights,
                           const struct activation_group *const *columns, vfloat *sums)
{
    struct dot dots[QUANTIZED_TILE_COLUMNS][TILE_VECTORS];
    UNROLLED (c, shape.n_columns)
        UNROLLED (v, shape.n_vectors)
            dots[c][v] =
                (struct dot){(vint)splat_word(dot_start(columns[c], shape.bits, first)), {0}};
    UNROLLED (step, count) {
        const struct dot_plan plan = {shape.bits, first + step, shape.n_vectors > 1};
        vword words[TILE_VECTORS];
        UNROLLED (v, shape.n_vectors) {
            words[v] = weights[v].q[first + step];
            KEEP_ORDER(words[v]); /* or it is loaded again for each column */
        }
        UNROLLED (c, shape.n_columns)
            UNROLLED (v, shape.n_vectors)
                dot_step(&dots[c][v], words[v], columns[c], plan);
    }
    UNROLLED (c, shape.n_columns) {
        UNROLLED (v, shape.n_vectors) {
            vfloat *sum = &sums[c * shape.n_vectors + v];
            vfloat scale = (first ? weights[v].extra : weights[v].scale) * columns[c]->scale;
            *sum = multiply_add(to_float(dots[c][v].total), scale, *sum);
            if (shape.bits < 6)
                *sum = multiply_add(weights[v].extra, splat(columns[c]->sum), *sum);
        }
    }
}

/* sums[column][vector] += weights[vector] . columns[column] */
INLINE void multiply_group(struct tile_shape shape, const struct weight_group *weights,
                           const struct activation_group *const *columns, vfloat *sums)
{
    if (shape.bits == 6) {
        multiply_words(shape, 0, GROUP_WORDS / 2, weights, columns, sums);
        multiply_words(shape, GROUP_WORDS / 2, GROUP_WORDS / 2, weights, columns, sums);
    } else {
        multiply_words(shape, 0, GROUP_WORDS, weights, columns, sums);
    }
}

/* Where unpacked groups go, in order: into a panel for tiles to use many times, or straight from
 * the registers into the sums of a few columns. */
struct group_sink {
    bool packs;
    struct weight_group *panel;
    const char *columns;
    size_t column_stride;
    int n_columns;
    vfloat *sums;
    struct streams ahead;
};

INLINE void stream_columns(struct group_sink *sink, const struct weight_group *group, int bits,
                           int first, int count)
{
    const struct activation_group *columns[STREAM_COLUMNS_AT_ONCE];
    UNROLLED (c, count)
        columns[c] = (const void *)(sink->columns + (first + c) * sink->column_stride);
    multiply_group((struct tile_shape){bits, 1, count}, group, columns, &sink->sums[first]);
}

INLINE void emit_group(struct group_sink *sink, const struct weight_group *group, int bits)
{
    if (sink->packs) {
        UNROLLED (i, GROUP_WORDS)
            sink->panel->q[i] = group->q[i];
        sink->panel->scale = group->scale;
        if (bits != 8)
            sink->panel->extra = group->extra;
        sink->panel += TILE_VECTORS;
        return;
    }
    read_streams_ahead(&sink->ahead);
    int c = 0;
    for (; c + STREAM_COLUMNS_AT_ONCE <= sink->n_columns; c += STREAM_COLUMNS_AT_ONCE)
        stream_columns(sink, group, bits, c, STREAM_COLUMNS_AT_ONCE);
    for (; c < sink->n_columns; c++)
        stream_columns(sink, group, bits, c, 1);
    sink->columns += sizeof(struct activation_group);
}
