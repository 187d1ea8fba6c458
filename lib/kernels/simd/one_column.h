/* Q4_K and Q6_K times a single column, in 256-bit vectors that run along a row.
 *
 * With only eight lanes and one column to share it, transposing these types costs so many
 * instructions that decoding would wait for the CPU and not for memory. unpack.h gives the blocks'
 * layouts. */
#pragma once

#include "lib/kernels/simd/vector.h"

#define K_BLOCK_GROUPS 8

/* What is needed of the activations' groups, gathered in the order of a block's sums. */
union column_factors {
    struct {
        __m256 scales, sums;
    } q4_k;
    struct {
        __m256 scales;
        __v8si starts;
    } q6_k[2]; /* for each four groups: their first halves, then their second */
};

INLINE void gather_factors(enum ggml_type type, const struct activation_group *groups,
                           union column_factors *factors)
{
    UNROLLED (g, K_BLOCK_GROUPS) {
        if (type == GGML_TYPE_Q4_K) {
            factors->q4_k.scales[g] = groups[g].scale;
            factors->q4_k.sums[g] = groups[g].sum;
            continue;
        }
        UNROLLED (half, 2) {
            factors->q6_k[g / 4].scales[4 * half + g % 4] = groups[g].scale;
            factors->q6_k[g / 4].starts[4 * half + g % 4] = groups[g].minus_32_half_sum[half];
        }
    }
}

INLINE __m256i load_32_bytes(const void *bytes)
{
    return _mm256_loadu_si256(bytes);
}

INLINE __m256i bits_of_bytes(__m256i bytes, int shift_right, int mask)
{
    bytes = shift_right < 0 ? _mm256_slli_epi16(bytes, -shift_right)
                            : _mm256_srli_epi16(bytes, shift_right);
    return bytes & _mm256_set1_epi8((char)mask);
}

/* Halves the 16-bit sums of two groups, and alternates their words. */
INLINE __m256i merge_words(__m256i a, __m256i b)
{
    return _mm256_add_epi16(_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
}

INLINE __m256i widen_pairs(__m256i sums)
{
    return _mm256_madd_epi16(sums, _mm256_set1_epi16(1));
}

INLINE __m256 splat_half(const char *half)
{
    short bits;
    memcpy(&bits, half, sizeof(bits));
    return _mm256_cvtph_ps(_mm_set1_epi16(bits));
}

/* The eight scales of a Q4_K block and then its eight minimums, a byte each. */
INLINE __m128i q4_k_factors(const char *block)
{
    __m128i head = _mm_loadu_si128((const void *)block);
    __m128i low = _mm_srlv_epi32(_mm_shuffle_epi32(head, _MM_SHUFFLE(3, 2, 3, 1)),
                                 _mm_setr_epi32(0, 0, 0, 4));
    __m128i high = _mm_srli_epi32(_mm_shuffle_epi32(head, _MM_SHUFFLE(2, 0, 1, 0)), 2);
    return (low & _mm_set1_epi64x(0x0f0f0f0f3f3f3f3f)) |
           (high & _mm_set1_epi64x(0x3030303000000000));
}

INLINE __m256 dot_q4_k_block(const char *block, const struct activation_group *groups,
                             const union column_factors *column)
{
    __m256i pairs[4], quads[2];
    UNROLLED (i, 4) {
        __m256i nibbles = load_32_bytes(block + 16 + 32 * i);
        KEEP_ORDER(nibbles);
        pairs[i] = merge_words(
            _mm256_maddubs_epi16(bits_of_bytes(nibbles, 0, 0x0f), load_32_bytes(groups[2 * i].q)),
            _mm256_maddubs_epi16(bits_of_bytes(nibbles, 4, 0x0f),
                                 load_32_bytes(groups[2 * i + 1].q)));
    }
    UNROLLED (i, 2)
        quads[i] = _mm256_add_epi16(_mm256_unpacklo_epi64(pairs[2 * i], pairs[2 * i + 1]),
                                    _mm256_unpackhi_epi64(pairs[2 * i], pairs[2 * i + 1]));
    __m256i dots =
        widen_pairs(_mm256_add_epi16(_mm256_blend_epi32(quads[0], quads[1], 0xf0),
                                     _mm256_permute2x128_si256(quads[0], quads[1], 0x21)));
    __m128i factors = q4_k_factors(block);
    __m256 scaled = _mm256_cvtepi32_ps(_mm256_mullo_epi32(dots, _mm256_cvtepu8_epi32(factors)));
    __m256 minimums = _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_bsrli_si128(factors, 8)));
    return _mm256_fmsub_ps(scaled, column->q4_k.scales * splat_half(block),
                           minimums * column->q4_k.sums * splat_half(block + 2));
}

INLINE __m256 dot_q6_k_block(const char *block, const struct activation_group *groups,
                             const union column_factors *column)
{
    const __m128i evens_then_odds = _mm_setr_epi8(0, 2, 4, 6, 1, 3, 5, 7, 0, 0, 0, 0, 0, 0, 0, 0);
    __m256 sum = _mm256_setzero_ps();
    UNROLLED (half, 2) {
        __m256i top_bits = load_32_bytes(block + 128 + 32 * half), products[4];
        UNROLLED (g, 4) {
            __m256i nibbles = load_32_bytes(block + 64 * half + g % 2 * 32);
            __m256i weights =
                bits_of_bytes(nibbles, g / 2 * 4, 0x0f) | bits_of_bytes(top_bits, 2 * g - 4, 0x30);
            products[g] = _mm256_maddubs_epi16(weights, load_32_bytes(groups[4 * half + g].q));
        }
        __m256i a = widen_pairs(merge_words(products[0], products[1]));
        __m256i b = widen_pairs(merge_words(products[2], products[3]));
        __v8si dots = (__v8si)_mm256_unpacklo_epi64(a, b) + (__v8si)_mm256_unpackhi_epi64(a, b) +
                      column->q6_k[half].starts;
        __m128i factors = _mm_shuffle_epi8(_mm_loadl_epi64((const void *)(block + 192 + 8 * half)),
                                           evens_then_odds);
        dots *= (__v8si)_mm256_cvtepi8_epi32(factors);
        sum = _mm256_fmadd_ps(_mm256_cvtepi32_ps((__m256i)dots), column->q6_k[half].scales, sum);
    }
    return sum * splat_half(block + 208);
}

INLINE void multiply_one_column(enum ggml_type type, int block_size, const struct product *product,
                                union column_factors *factors)
{
    const struct activation_group *groups = (const void *)product->columns;
    int64_t n_blocks = product->depth / GROUP_SIZE / K_BLOCK_GROUPS;
    for (int64_t b = 0; b < n_blocks; b++)
        gather_factors(type, groups + b * K_BLOCK_GROUPS, factors + b);
    for (int row = 0; row < product->n_rows; row++) {
        const char *block = product_row(product, row), *ahead = block + READ_AHEAD_BYTES;
        __m256 sum = _mm256_setzero_ps();
        for (int64_t b = 0; b < n_blocks; b++, block += block_size) {
            read_ahead(&ahead, block_size);
            sum += type == GGML_TYPE_Q4_K
                       ? dot_q4_k_block(block, groups + b * K_BLOCK_GROUPS, factors + b)
                       : dot_q6_k_block(block, groups + b * K_BLOCK_GROUPS, factors + b);
        }
        product->out[0][product->first_row + row] = sum_eight(sum);
    }
}
