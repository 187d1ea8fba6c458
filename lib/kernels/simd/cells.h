/* What both ways of doing attention need: masks, the cache's rows, and the first and last steps. */
#pragma once

#include <float.h>

#include "lib/kernels/simd/convert.h"
#include "lib/kernels/simd/rows.h"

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

INLINE const char *cell_row(const struct cache_head *head, int32_t cell)
{
    return head->data + cell * head->stride;
}

INLINE void read_cell_ahead(const struct cache_head *head, int32_t cell)
{
    const char *row = cell_row(head, cell), *end = row + head->row_size;
    for (row -= (uintptr_t)row % CACHE_LINE; row < end; row += CACHE_LINE)
        __builtin_prefetch(row);
}

/* Scaled. Indexes past the last query repeat it. */
INLINE void load_query(const struct attention *attention, int index, float *query)
{
    row_scale(query, attention->queries[MIN(index, attention->n_queries - 1)], attention->scale,
              attention->keys.size);
}

/* `sum` is of the values under weights e^(score - peak), which come to `total`. */
INLINE void finish_query(const struct attention *attention, int index, const float *sum, float peak,
                         float total)
{
    row_scale(attention->out[index], sum, total == 0 ? 0 : 1 / total, attention->values.size);
    if (attention->log_sums)
        attention->log_sums[index] = peak + logf(total);
}
