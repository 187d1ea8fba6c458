/* Vectors of LANES elements. An instruction set's file defines the constants below, includes this,
 * defines the primitives declared here, and includes table.h.
 *
 *   ISA_NAME, ISA_FEATURES    for people, and for the compiler
 *   LANES                     32-bit elements in a vector
 *   QUANTIZED_TILE_COLUMNS,
 *   FLOAT_TILE_COLUMNS        columns whose sums fit in the registers at once
 *   SUMS_ARE_NARROW           whether dot_step() adds in 16 bits; see narrow_peak() */
#pragma once

#include <immintrin.h>
#include <math.h>

#include "lib/common/base.h"
#include "lib/kernels/isa.h"

#define KERNEL static __attribute__((target(ISA_FEATURES)))
/* Callers pass constants for the arguments that choose a variant, so each gets its own code. */
#define INLINE KERNEL inline __attribute__((always_inline))
/* A loop of constant length, unrolled so that the arrays it indexes can live in registers. */
#define UNROLLED(index, count)                                                                     \
    _Pragma("GCC unroll 16") for (int(index) = 0; (index) < (count); (index)++)
/* Stops the compiler from regrouping a chain of additions, which would spill its terms. */
#define KEEP_ORDER(vector) __asm__("" : "+v"(vector))

#define CACHE_LINE 64
/* How long before its use a line is asked for, in bytes of other reading. */
#define READ_AHEAD_BYTES 8192
#define NEAREST_STREAMS_BYTES 2048 /* on Zen 3, closer ones are slower than one alone */

typedef float vfloat __attribute__((vector_size(4 * LANES)));
typedef int32_t vint __attribute__((vector_size(4 * LANES)));
typedef uint32_t vword __attribute__((vector_size(4 * LANES)));
typedef float vfloat_unaligned __attribute__((vector_size(4 * LANES), may_alias, aligned(1)));

/* LANES rows of a matrix. */
struct rows {
    const char *first;
    size_t stride;
};

struct dot {
    vint total;
    vint narrow; /* for dot_step()'s own use */
};

/* Constants for dot_step(). */
struct dot_plan {
    int bits, step;
    bool reuses_activations; /* another call has the same ones */
};

INLINE vfloat splat(float value);
INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c);
/* Gives b if either is NaN. */
INLINE vfloat larger(vfloat a, vfloat b);
/* Eight lanes with the same sum. */
INLINE __m256 fold_sum(vfloat v);
INLINE vfloat load_halves(const void *halves);
INLINE void store_halves(void *halves, vfloat v);
INLINE vint load_signed_bytes(const void *bytes);
INLINE vfloat low_halves_to_floats(vword words);
/* Within each 16 bytes, alternates the low or high words (or pairs of words) of a and b. */
INLINE vword interleave_words(vword a, vword b, bool high);
INLINE vword interleave_pairs(vword a, vword b, bool high);
/* Transposing loads: lane r of words[i] is the i-th 32-bit word at `offset` in row r. */
INLINE void load_4_words(struct rows rows, size_t offset, vword words[4]);
INLINE void load_8_words(struct rows rows, size_t offset, vword words[8]);
/* Adds to each lane the products of its four unsigned weights and the step's four activations. The
 * total is complete after step 7, and after step 3 too for weights of 6 bits. */
INLINE void dot_step(struct dot *dot, vword weights, const struct activation_group *column,
                     struct dot_plan plan);

INLINE vfloat load(const void *floats)
{
    return *(const vfloat_unaligned *)floats;
}

INLINE void store(void *floats, vfloat v)
{
    *(vfloat_unaligned *)floats = v;
}

/* Loads min(n, LANES) floats, and zeros after them. */
INLINE vfloat load_up_to(const float *floats, int64_t n)
{
    if (__builtin_expect(n >= LANES, 1))
        return load(floats);
    float padded[LANES] = {0};
    for (int i = 0; i < n; i++)
        padded[i] = floats[i];
    return load(padded);
}

INLINE void store_up_to(float *floats, vfloat v, int64_t n)
{
    if (__builtin_expect(n >= LANES, 1)) {
        store(floats, v);
        return;
    }
    float padded[LANES];
    store(padded, v);
    for (int i = 0; i < n; i++)
        floats[i] = padded[i];
}

INLINE vword splat_word(uint32_t word)
{
    return (vword){0} + word;
}

INLINE vword splat_four_bytes(const void *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof(word));
    return splat_word(word);
}

/* Left alone, the compiler keeps a pointer to every row, and spills most of them. Hiding where
 * each fourth row is leaves it the few registers that x86's addressing needs. */
INLINE const void *in_row(struct rows rows, int row, size_t offset)
{
    const char *fourth = rows.first;
    for (int i = 0; i < row / 4; i++) {
        __asm__("" : "+r"(fourth));
        fourth += 4 * rows.stride;
    }
    __asm__("" : "+r"(fourth));
    return fourth + row % 4 * rows.stride + offset;
}

INLINE vfloat to_float(vint v)
{
    return __builtin_convertvector(v, vfloat);
}

INLINE float sum_eight(__m256 eight)
{
    __m128 four = _mm256_castps256_ps128(eight) + _mm256_extractf128_ps(eight, 1);
    return (four[0] + four[2]) + (four[1] + four[3]);
}

INLINE float sum_lanes(vfloat v)
{
    return sum_eight(fold_sum(v));
}

/* Transposes the 4 by 4 words in each 16 bytes of four vectors. */
INLINE void transpose_quads(vword v[4])
{
    vword low01 = interleave_words(v[0], v[1], false), high01 = interleave_words(v[0], v[1], true);
    vword low23 = interleave_words(v[2], v[3], false), high23 = interleave_words(v[2], v[3], true);
    v[0] = interleave_pairs(low01, low23, false);
    v[1] = interleave_pairs(low01, low23, true);
    v[2] = interleave_pairs(high01, high23, false);
    v[3] = interleave_pairs(high01, high23, true);
}

/* e^x within 3 parts in 10 million, for x up to 88. Below -60 it is 0, so that masked cells weigh
 * nothing and products stay clear of denormal numbers, which are slow. */
INLINE vfloat exponential(vfloat x)
{
    const float rounder = 0x1.8p23F; /* adding it leaves the nearest integer in the low bits */
    vfloat shifted = multiply_add(x, splat((float)M_LOG2E), splat(rounder));
    vfloat n = shifted - rounder;
    vfloat r = multiply_add(n, splat(-0x1.62e4p-1F), x); /* ln 2 in two parts */
    r = multiply_add(n, splat(-0x1.7f7d1cp-20F), r);
    static const float taylor[] = {1.F / 120, 1.F / 24, 1.F / 6, 1.F / 2, 1, 1};
    vfloat series = splat(1.F / 720);
    UNROLLED (i, 6)
        series = multiply_add(series, r, splat(taylor[i]));
    vfloat power_of_two = (vfloat)(((vword)shifted + 127) << 23);
    return (vfloat)((vint)(series * power_of_two) & ~(x < -60.F));
}

/* Asks for `size` bytes, a constant, and moves on. Called as the work goes, it brings what is
 * needed next from memory at an even pace, which the CPU's own guesses do not. */
INLINE void read_ahead(const char **next, size_t size)
{
    for (size_t at = 0; at < size; at += 16 * CACHE_LINE)
        UNROLLED (line, 16)
            if (at + line * CACHE_LINE < size)
                __builtin_prefetch(*next + at + line * CACHE_LINE);
    *next += size;
}

/* The same from several places at once, which draws more from memory than one stream can. */
struct streams {
    const char *next;
    size_t spacing;
    int count, step;
};

/* Covers `span` bytes, asking for `size` of them, a constant, at each call: a line from each
 * stream. */
INLINE struct streams plan_streams(const char *start, size_t span, int size)
{
    int count = DIV_UP(size, CACHE_LINE);
    if (LANES == 8 && span / count < NEAREST_STREAMS_BYTES)
        return (struct streams){start, CACHE_LINE, count, size};
    return (struct streams){start, span / count, count, DIV_UP(size, count)};
}

INLINE void read_streams_ahead(struct streams *streams)
{
    UNROLLED (i, streams->count)
        __builtin_prefetch(in_row((struct rows){streams->next, streams->spacing}, i, 0));
    streams->next += streams->step;
}

INLINE const char *product_row(const struct product *product, int row)
{
    return product->weights + (product->first_row + row) * product->row_stride;
}

/* LANES rows of a product from its row `first`. Those past its end hold anything. */
KERNEL struct rows product_rows(const struct product *product, int first)
{
    if (first + LANES <= product->n_rows)
        return (struct rows){product_row(product, first), product->row_stride};
    if (first >= product->n_rows)
        return (struct rows){product_row(product, 0), 0};
    size_t size = ggml_row_size(product->type, product->depth);
    memset(product->spare_rows, 0, LANES * size);
    for (int i = 0; first + i < product->n_rows; i++)
        memcpy(product->spare_rows + i * size, product_row(product, first + i), size);
    return (struct rows){product->spare_rows, size};
}
