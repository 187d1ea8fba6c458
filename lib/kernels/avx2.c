/* The kernels of simd/ for AVX2, FMA and F16C. simd/vector.h gives each primitive's contract. */
#include "lib/kernels/isa.h"

#ifdef __x86_64__
#include <immintrin.h>

#define ISA_NAME "AVX2"
#define ISA_FEATURES "avx2,fma,f16c"
#define LANES 8
#define QUANTIZED_TILE_COLUMNS 4
#define FLOAT_TILE_COLUMNS 4
#define SUMS_ARE_NARROW 1
#include "lib/kernels/simd/vector.h"

INLINE vfloat splat(float value)
{
    return _mm256_set1_ps(value);
}

INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c)
{
    return _mm256_fmadd_ps(a, b, c);
}

INLINE vfloat larger(vfloat a, vfloat b)
{
    return _mm256_max_ps(a, b);
}

INLINE __m256 fold_sum(vfloat v)
{
    return v;
}

INLINE vfloat load_halves(const void *halves)
{
    return _mm256_cvtph_ps(_mm_loadu_si128(halves));
}

INLINE void store_halves(void *halves, vfloat v)
{
    _mm_storeu_si128(halves, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vint load_signed_bytes(const void *bytes)
{
    return (vint)_mm256_cvtepi8_epi32(_mm_loadl_epi64(bytes));
}

INLINE vfloat low_halves_to_floats(vword words)
{
    __m256i low = (__m256i)(words & 0xffff);
    return _mm256_cvtph_ps(
        _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
}

INLINE vword interleave_words(vword a, vword b, bool high)
{
    return (vword)(high ? _mm256_unpackhi_epi32((__m256i)a, (__m256i)b)
                        : _mm256_unpacklo_epi32((__m256i)a, (__m256i)b));
}

INLINE vword interleave_pairs(vword a, vword b, bool high)
{
    return (vword)(high ? _mm256_unpackhi_epi64((__m256i)a, (__m256i)b)
                        : _mm256_unpacklo_epi64((__m256i)a, (__m256i)b));
}

INLINE void load_4_words(struct rows rows, size_t offset, vword words[4])
{
    UNROLLED (i, 4)
        words[i] = (vword)_mm256_loadu2_m128i(in_row(rows, i + 4, offset), in_row(rows, i, offset));
    transpose_quads(words);
}

INLINE void load_8_words(struct rows rows, size_t offset, vword words[8])
{
    load_4_words(rows, offset, words);
    load_4_words(rows, offset + 16, words + 4);
}

/* Products of bytes come as 16-bit sums of pairs, which narrow_peak() lets us add for half a group
 * before they are widened, or for all of it with small weights. With 8 bits a sum may wrap on the
 * way, and ends in range since it starts by taking away the weights' 128. */
INLINE void dot_step(struct dot *dot, vword weights, const struct activation_group *column,
                     struct dot_plan plan)
{
    const int step = plan.step, run = plan.bits < 6 ? 8 : 4;
    __m256i pairs =
        _mm256_maddubs_epi16((__m256i)weights, (__m256i)splat_four_bytes(column->q + 4 * step));
    if (step % run != 0)
        pairs = _mm256_add_epi16(pairs, (__m256i)dot->narrow);
    else if (plan.bits == 8)
        pairs = _mm256_add_epi16(
            pairs, (__m256i)splat_four_bytes(column->minus_128_narrow_sums[step / run]));
    dot->narrow = (vint)pairs;
    if (step % run == run - 1) {
        dot->total += (vint)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
        KEEP_ORDER(dot->total);
    } else {
        KEEP_ORDER(dot->narrow);
    }
}

#include "lib/kernels/simd/table.h"

const struct isa *kernels_avx2(void)
{
    /* Every CPU with these two has F16C. */
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &table : NULL;
}
#else
const struct isa *kernels_avx2(void)
{
    return NULL;
}
#endif
