/* Finding files that are much the same, by MinHash (Broder, 1997) over runs of five words or marks.
 * White space does not count, nor do lines of comment and imports, which unrelated files share. */
#pragma once

#include "lib/corpus/corpus.h"

#define SKETCH_SIZE 96

/* The same on every machine and in every version, since the split of files depends on it. */
uint64_t corpus_hash(const void *bytes, size_t len);

struct sketch {
    uint64_t text_hash;
    uint32_t least[SKETCH_SIZE];
};

/* The text has a NUL after `len` bytes, and none before. */
struct sketch sketch_of(const char *text, size_t len);

/* {0} is empty. */
struct sketch_index {
    struct indexed_sketch *sketches;
    struct sketch_slot *slots;
    size_t count, n_slots, n_used;
};

struct sketch_match {
    bool found, identical;
    size_t id;
    int percent; /* of the two files' runs that both have */
};

void sketch_index_add(struct sketch_index *index, const struct sketch *sketch, size_t id);
/* The closest of those that seem to share at least 70% of their runs with it. The time does not
 * grow with the index. */
struct sketch_match sketch_index_find(const struct sketch_index *index,
                                      const struct sketch *sketch);
/* An estimate is off by about 5 points, and the best of many by more, so this counts in the texts.
 * The match's id is a place among the writer's files. */
struct sketch_match sketch_confirm(struct sketch_match match, const char *text,
                                   struct corpus_writer *writer);
void sketch_index_release(struct sketch_index *index);
