/* The kernels of simd/ for AVX-512 with VNNI. simd/vector.h gives each primitive's contract. */
#include "lib/kernels/isa.h"

#ifdef __x86_64__
#include <immintrin.h>

#define ISA_NAME "AVX-512"
#define ISA_FEATURES "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni"
#define LANES 16
#define QUANTIZED_TILE_COLUMNS 6
#define FLOAT_TILE_COLUMNS 8
#define SUMS_ARE_NARROW 0
#include "lib/kernels/simd/vector.h"

INLINE vfloat splat(float value)
{
    return _mm512_set1_ps(value);
}

INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c)
{
    return _mm512_fmadd_ps(a, b, c);
}

INLINE vfloat larger(vfloat a, vfloat b)
{
    return _mm512_max_ps(a, b);
}

INLINE __m256 fold_sum(vfloat v)
{
    return _mm512_castps512_ps256(v) + _mm512_extractf32x8_ps(v, 1);
}

INLINE vfloat load_halves(const void *halves)
{
    return _mm512_cvtph_ps(_mm256_loadu_si256(halves));
}

INLINE void store_halves(void *halves, vfloat v)
{
    _mm256_storeu_si256(halves, _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vint load_signed_bytes(const void *bytes)
{
    return (vint)_mm512_cvtepi8_epi32(_mm_loadu_si128(bytes));
}

INLINE vfloat low_halves_to_floats(vword words)
{
    return _mm512_cvtph_ps(_mm512_cvtepi32_epi16((__m512i)words));
}

INLINE vword interleave_words(vword a, vword b, bool high)
{
    return (vword)(high ? _mm512_unpackhi_epi32((__m512i)a, (__m512i)b)
                        : _mm512_unpacklo_epi32((__m512i)a, (__m512i)b));
}

INLINE vword interleave_pairs(vword a, vword b, bool high)
{
    return (vword)(high ? _mm512_unpackhi_epi64((__m512i)a, (__m512i)b)
                        : _mm512_unpacklo_epi64((__m512i)a, (__m512i)b));
}

INLINE void load_4_words(struct rows rows, size_t offset, vword words[4])
{
    UNROLLED (i, 4) {
        __m512i v = _mm512_castsi128_si512(_mm_loadu_si128(in_row(rows, i, offset)));
        v = _mm512_inserti32x4(v, _mm_loadu_si128(in_row(rows, i + 4, offset)), 1);
        v = _mm512_inserti32x4(v, _mm_loadu_si128(in_row(rows, i + 8, offset)), 2);
        v = _mm512_inserti32x4(v, _mm_loadu_si128(in_row(rows, i + 12, offset)), 3);
        words[i] = (vword)v;
    }
    transpose_quads(words);
}

INLINE __m512i load_32_bytes_twice(const void *low, const void *high)
{
    __m512i v = _mm512_castsi256_si512(_mm256_loadu_si256(low));
    return _mm512_inserti64x4(v, _mm256_loadu_si256(high), 1);
}

INLINE void load_8_words(struct rows rows, size_t offset, vword words[8])
{
    UNROLLED (i, 4) {
        __m512i a = load_32_bytes_twice(in_row(rows, i, offset), in_row(rows, i + 4, offset));
        __m512i b = load_32_bytes_twice(in_row(rows, i + 8, offset), in_row(rows, i + 12, offset));
        words[i] = (vword)_mm512_shuffle_i32x4(a, b, _MM_SHUFFLE(2, 0, 2, 0));
        words[i + 4] = (vword)_mm512_shuffle_i32x4(a, b, _MM_SHUFFLE(3, 1, 3, 1));
    }
    transpose_quads(words);
    transpose_quads(words + 4);
}

/* In assembly because GCC 12 copies the accumulator to and fro around the intrinsic, and does not
 * fold the broadcast into it. */
INLINE void dot_step(struct dot *dot, vword weights, const struct activation_group *column,
                     struct dot_plan plan)
{
    const int8_t *activations = column->q + 4 * plan.step;
    vint total = dot->total;
    if (plan.reuses_activations)
        __asm__("vpdpbusd %2, %1, %0"
                : "+v"(total)
                : "v"(weights), "v"(splat_four_bytes(activations)));
    else
        __asm__("vpdpbusd %2%{1to16%}, %1, %0"
                : "+v"(total)
                : "v"(weights), "m"(*(const int8_t(*)[4])activations));
    dot->total = total;
}

#include "lib/kernels/simd/table.h"

const struct isa *kernels_avx512(void)
{
    bool usable = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
    return usable ? &table : NULL;
}
#else
const struct isa *kernels_avx512(void)
{
    return NULL;
}
#endif
