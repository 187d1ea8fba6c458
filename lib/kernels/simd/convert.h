/* Rows to and from floats. */
#pragma once

#include "lib/kernels/simd/vector.h"

/* Calls function(type, ...) with the type as a constant, which gives each its own inner loops. */
#define FOR_ROW_TYPE(type, function, ...)                                                          \
    ((type) == GGML_TYPE_F16    ? function(GGML_TYPE_F16, __VA_ARGS__)                             \
     : (type) == GGML_TYPE_Q8_0 ? function(GGML_TYPE_Q8_0, __VA_ARGS__)                            \
     : (type) == GGML_TYPE_Q4_0 ? function(GGML_TYPE_Q4_0, __VA_ARGS__)                            \
                                : function(GGML_TYPE_F32, __VA_ARGS__))

struct q8_0_block {
    ggml_fp16_t scale;
    int8_t q[GROUP_SIZE];
};

/* The low nibbles are the first 16 elements, and 8 is zero. */
struct q4_0_block {
    ggml_fp16_t scale;
    uint8_t nibbles[GROUP_SIZE / 2];
};

INLINE __m256 magnitude(__m256 v)
{
    return _mm256_andnot_ps(_mm256_set1_ps(-0.F), v);
}

INLINE __m256 add_neighbours(__m256 v)
{
    return v + _mm256_permute_ps(v, _MM_SHUFFLE(2, 3, 0, 1));
}

/* What must be rounded to at most 127, so that no weights can overflow a sum of 16 bits:
 *   - the sum of a pair, whose products with up to 255 would otherwise saturate;
 *   - 127/248 of the magnitudes of the four pairs that a half of the group adds together. They come
 *     to at most 252 once rounded, and weights to 128.
 * That costs activations about half a bit, and halves the instructions of a product. */
INLINE __m256 narrow_peak(const __m256 v[4])
{
    __m256 halves[2] = {magnitude(v[0]) + magnitude(v[1]), magnitude(v[2]) + magnitude(v[3])};
    __m256 peak = add_neighbours(_mm256_permute2f128_ps(halves[0], halves[1], 0x20) +
                                 _mm256_permute2f128_ps(halves[0], halves[1], 0x31)) *
                  (127.F / 248);
    UNROLLED (i, 2)
        peak = _mm256_max_ps(peak, magnitude(_mm256_hadd_ps(v[2 * i], v[2 * i + 1])));
    return peak;
}

/* Rounds 32 floats to bytes from -127 to 127, and gives their scale. */
INLINE float round_to_bytes(const float *in, bool is_narrow, __m256i *bytes)
{
    __m256 v[4];
    UNROLLED (i, 4)
        v[i] = _mm256_loadu_ps(in + 8 * i);
    __m256 peak = is_narrow ? narrow_peak(v) : _mm256_setzero_ps();
    UNROLLED (i, 4)
        peak = _mm256_max_ps(peak, magnitude(v[i]));
    peak = _mm256_max_ps(peak, _mm256_permute2f128_ps(peak, peak, 1));
    peak = _mm256_max_ps(peak, _mm256_permute_ps(peak, _MM_SHUFFLE(1, 0, 3, 2)));
    peak = _mm256_max_ps(peak, _mm256_permute_ps(peak, _MM_SHUFFLE(2, 3, 0, 1)));
    __m256 inverse = 127.F / _mm256_max_ps(peak, _mm256_set1_ps(1e-30F));
    __m256i q[4];
    UNROLLED (i, 4)
        q[i] = _mm256_cvtps_epi32(v[i] * inverse);
    __m256i packed =
        _mm256_packs_epi16(_mm256_packs_epi32(q[0], q[1]), _mm256_packs_epi32(q[2], q[3]));
    *bytes = _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    return peak[0] * (1.F / 127);
}

KERNEL void quantize_column(const float *column, void *prepared, int64_t depth)
{
    struct activation_group *group = prepared;
    for (int64_t i = 0; i < depth; i += GROUP_SIZE, group++) {
        __m256i bytes;
        float scale = round_to_bytes(column + i, SUMS_ARE_NARROW, &bytes);
        _mm256_storeu_si256((void *)group->q, bytes);
        __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(1), bytes);
        pairs = _mm256_add_epi16(pairs, _mm256_bsrli_epi128(pairs, 8));
        pairs = _mm256_add_epi16(pairs, _mm256_bsrli_epi128(pairs, 4));
        __v8si halves = (__v8si)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
        int low = halves[0], high = halves[4];
        group->scale = scale;
        group->sum = scale * (float)(low + high);
        if (SUMS_ARE_NARROW) {
            __v8si starts = (__v8si)_mm256_mullo_epi16(pairs, _mm256_set1_epi16(-128));
            memcpy(group->minus_128_narrow_sums, (int32_t[]){starts[0], starts[4]}, 8);
        } else {
            group->minus_128_sum = -128 * (low + high);
        }
        group->minus_32_half_sum[0] = -32 * low;
        group->minus_32_half_sum[1] = -32 * high;
    }
}

/* Elements i to i + LANES of a row of F32, F16, Q8_0 or Q4_0. */
INLINE vfloat load_as_floats(enum ggml_type type, const void *row, size_t i)
{
    if (type == GGML_TYPE_F32)
        return load((const float *)row + i);
    if (type == GGML_TYPE_F16)
        return load_halves((const ggml_fp16_t *)row + i);
    if (type == GGML_TYPE_Q4_0) {
        const struct q4_0_block *block = (const struct q4_0_block *)row + i / GROUP_SIZE;
        vint bytes = load_signed_bytes(block->nibbles + i % 16);
        return to_float((bytes >> (i % GROUP_SIZE / 16 * 4) & 0xf) - 8) * _cvtsh_ss(block->scale);
    }
    const struct q8_0_block *block = (const struct q8_0_block *)row + i / GROUP_SIZE;
    return to_float(load_signed_bytes(block->q + i % GROUP_SIZE)) * _cvtsh_ss(block->scale);
}

/* Element i of a row of F32 or F16. */
INLINE float element_as_float(enum ggml_type type, const void *row, size_t i)
{
    return type == GGML_TYPE_F32 ? ((const float *)row)[i]
                                 : _cvtsh_ss(((const ggml_fp16_t *)row)[i]);
}

INLINE void convert_row(enum ggml_type type, const void *in, float *out, int64_t n)
{
    int64_t i = 0;
    for (; i + LANES <= n; i += LANES)
        store(out + i, load_as_floats(type, in, i));
    for (; i < n; i++)
        out[i] = element_as_float(type, in, i);
}

KERNEL void row_to_floats(enum ggml_type type, const void *in, float *out, int64_t n)
{
    FOR_ROW_TYPE(type, convert_row, in, out, n);
}

KERNEL void floats_to_halves(const float *in, ggml_fp16_t *out, int64_t n)
{
    int64_t i = 0;
    for (; i + LANES <= n; i += LANES)
        store_halves(out + i, load(in + i));
    for (; i < n; i++)
        out[i] = _cvtss_sh(in[i], _MM_FROUND_TO_NEAREST_INT);
}

KERNEL void floats_to_q8_0(const float *in, struct q8_0_block *block, int64_t n)
{
    for (int64_t i = 0; i < n; i += GROUP_SIZE, block++) {
        __m256i bytes;
        float scale = round_to_bytes(in + i, false, &bytes);
        block->scale = _cvtss_sh(scale, _MM_FROUND_TO_NEAREST_INT);
        _mm256_storeu_si256((void *)block->q, bytes);
    }
}

KERNEL void row_from_floats(enum ggml_type type, const float *in, void *out, int64_t n)
{
    if (type == GGML_TYPE_F16)
        floats_to_halves(in, out, n);
    else if (type == GGML_TYPE_Q8_0)
        floats_to_q8_0(in, out, n);
    else if (type == GGML_TYPE_Q4_0)
        ggml_get_type_traits(type)->from_float_ref(in, out, n);
    else
        memmove(out, in, n * sizeof(float));
}
