#include "lib/index/meaning.h"

#include <math.h>

#define ROWS_READ 2000

static double cosine_at(const struct vectors *vectors, const float *question, size_t place)
{
    const int8_t *values = vectors->values + place * vectors->dimensions;
    float sum = 0;
    for (size_t i = 0; i < vectors->dimensions; i++)
        sum += question[i] * (float)values[i];
    return sum * vectors->rows[place].scale;
}

__attribute__((always_inline)) static inline void
count_differences(const struct vectors *vectors, const uint64_t *signs, uint16_t *distances)
{
    size_t n_words = vector_sign_bytes(vectors->dimensions) / sizeof *signs;
    const uint64_t *row = (const uint64_t *)vectors->signs;
    for (size_t i = 0; i < vectors->count; i++, row += n_words) {
        int distance = 0;
        for (size_t word = 0; word < n_words; word++)
            distance += __builtin_popcountll(row[word] ^ signs[word]);
        distances[i] = (uint16_t)distance;
    }
}

#ifdef __x86_64__
__attribute__((target("popcnt"))) static void
count_by_instruction(const struct vectors *vectors, const uint64_t *signs, uint16_t *distances)
{
    count_differences(vectors, signs, distances);
}
#endif

/* For each row, in how many signs it differs from the question. The caller frees it. */
static uint16_t *distances_from(const struct vectors *vectors, const float *question)
{
    uint64_t signs[VECTORS_MAX_DIMENSIONS / 64];
    vector_signs(question, vectors->mean, vectors->dimensions, (uint8_t *)signs);
    uint16_t *distances = xcalloc(vectors->count + 1, sizeof *distances);
#ifdef __x86_64__
    if (__builtin_cpu_supports("popcnt")) {
        count_by_instruction(vectors, signs, distances);
        return distances;
    }
#endif
    count_differences(vectors, signs, distances);
    return distances;
}

size_t meaning_nearest(const struct vectors *vectors, const float *question, struct candidate *best,
                       size_t most)
{
    uint16_t *distances = distances_from(vectors, question);
    size_t *n_at = xcalloc(vector_sign_bytes(vectors->dimensions) * 8 + 1, sizeof *n_at);
    for (size_t i = 0; i < vectors->count; i++)
        n_at[distances[i]]++;
    size_t farthest = 0, n_ties = MIN(vectors->count, ROWS_READ), count = 0;
    for (; n_at[farthest] < n_ties; farthest++)
        n_ties -= n_at[farthest];
    for (size_t i = 0; i < vectors->count; i++) {
        if (distances[i] > farthest || (distances[i] == farthest && n_ties == 0))
            continue;
        n_ties -= distances[i] == farthest;
        struct candidate next = {vectors->rows[i].id, cosine_at(vectors, question, i)};
        count = candidates_keep_best(best, count, most, next);
    }
    free(n_at);
    free(distances);
    return count;
}

static int compare_id(const void *id, const void *row)
{
    int64_t a = *(const int64_t *)id, b = ((const struct vector_row *)row)->id;
    return (a > b) - (a < b);
}

double meaning_likeness(const struct vectors *vectors, const float *question, int64_t id,
                        uint64_t key)
{
    const struct vector_row *row =
        bsearch(&id, vectors->rows, vectors->count, sizeof *row, compare_id);
    return row && row->key == key ? cosine_at(vectors, question, (size_t)(row - vectors->rows))
                                  : NAN;
}
