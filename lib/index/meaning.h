/* How near passages' vectors are to a question's, which has as many dimensions. */
#pragma once

#include "lib/index/gather.h"
#include "lib/index/vectors.h"

/* Fills `best` with up to `most` passages and their cosines, the nearest first, and returns how
 * many. Signs choose the rows whose values are read, so in a large source a few may be missed. */
size_t meaning_nearest(const struct vectors *vectors, const float *question, struct candidate *best,
                       size_t most);
/* The cosine, or NAN if the passage with that id has no vector of that key. */
double meaning_likeness(const struct vectors *vectors, const float *question, int64_t id,
                        uint64_t key);
