/* Finding files that are much the same, by MinHash (Broder, 1997) over runs of five words or marks.
 * White space does not count. */
#pragma once

#include "lib/common/base.h"

#define SKETCH_SIZE 96

/* The same on every machine and in every version, since the split of files depends on it. */
uint64_t corpus_hash(const void *bytes, size_t len);

struct sketch {
    uint64_t text_hash;
    uint32_t least[SKETCH_SIZE];
};

struct sketch sketch_of(const char *text, size_t len);

/* {0} is empty. */
struct sketch_index {
    struct indexed_sketch *sketches;
    size_t count;
    uint32_t *buckets;
};

struct sketch_match {
    bool found, identical;
    size_t id;
    int percent; /* of the two files' runs that both have */
};

void sketch_index_add(struct sketch_index *index, const struct sketch *sketch, size_t id);
/* The closest of those that share at least 70% of their runs with it. */
struct sketch_match sketch_index_find(const struct sketch_index *index,
                                      const struct sketch *sketch);
void sketch_index_release(struct sketch_index *index);
