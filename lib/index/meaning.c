#include "lib/index/meaning.h"

#include "lib/index/nearest.h"

#include <math.h>

static double cosine_at(const struct vectors *vectors, const float *question, size_t place)
{
    const int8_t *values = vectors->values + place * vectors->dimensions;
    float sum = 0;
    for (size_t i = 0; i < vectors->dimensions; i++)
        sum += question[i] * (float)values[i];
    return sum * vectors->rows[place].scale;
}

size_t meaning_nearest(const struct vectors *vectors, const float *question, struct candidate *best,
                       size_t most)
{
    struct nearest nearest;
    uint64_t signs[VECTORS_MAX_DIMENSIONS / 64];
    vector_signs(question, vectors->mean, vectors->dimensions, (uint8_t *)signs);
    nearest_codes((uint8_t *)signs, vectors->signs, vectors->count,
                  vector_sign_bytes(vectors->dimensions), &nearest);
    size_t count = 0;
    for (size_t i = 0; i < nearest.count; i++) {
        size_t place = (size_t)nearest.places[i];
        struct candidate next = {vectors->rows[place].id, cosine_at(vectors, question, place)};
        count = candidates_keep_best(best, count, most, next);
    }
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
