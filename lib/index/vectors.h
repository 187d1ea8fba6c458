/* What a source's passages mean to one embedding model: DATA/sources/NAME/vectors.
 *
 *   kennel-sources --data DIR embed NAME MODEL
 *       Has the server embed the passages that have no vector yet, and publishes the file by
 *       rename, now and then and at the end. Its report is DATA/run/vectors/NAME.json, whose
 *       phases are "embedding", "done" and "failed".
 *
 * The file may be older than the index. A row counts only while its key is that of the passage
 * with its id, so a vector never stands for other text than it was made of. */
#pragma once

#include "lib/common/json.h"

#define SOURCE_VECTORS "vectors" /* for source_path(); mode 0600 */
#define VECTORS_MAX_DIMENSIONS 16384
#define VECTORS_MODEL_BYTES 160

struct vector_row {
    int64_t id; /* the passage's */
    uint64_t key;
    double scale; /* of its values */
};

/* {0} is empty. It all points into the file, which is the header and then these four. */
struct vectors {
    const char *model;
    size_t count, dimensions;
    const struct vector_row *rows; /* by id */
    const uint8_t *signs;          /* of each row, as vector_signs() gives them */
    const float *mean;
    const int8_t *values;
    void *map;
    size_t map_bytes;
};

/* A file that is missing, cut short or of another format is empty. */
struct vectors vectors_open(const char *path);
void vectors_release(struct vectors *vectors);

/* What is embedded of a passage, which the caller frees; and the key of that. */
char *vector_text(const char *path, const char *text) NEVER_NULL;
uint64_t vector_key(const char *path, const char *text);

/* Writes a byte for each dimension, and returns their scale. */
double vector_quantise(const float *vector, size_t dimensions, int8_t *values);
static inline size_t vector_sign_bytes(size_t dimensions)
{
    return (dimensions + 63) / 64 * 8;
}
/* A bit for each dimension: whether it is above the mean. */
void vector_signs(const float *vector, const float *mean, size_t dimensions, uint8_t *signs);

struct vector_entry {
    struct vector_row row;
    const int8_t *values; /* NULL leaves it out */
};

/* The entries are in the order of their ids. */
int vectors_publish(const char *path, const char *model, size_t dimensions,
                    const struct vector_entry *entries, size_t count, struct err *err);
