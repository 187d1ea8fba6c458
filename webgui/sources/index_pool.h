/* Indexes stay open between look-ups, since opening a large one takes longer than reading it. Safe
 * from any thread. */
#pragma once

#include "lib/index/index.h"

/* The source's index, for this thread alone until it is given back. NULL where there is none, or a
 * damaged one, which is logged. */
struct index *index_pool_take(const char *source);
/* A NULL index does nothing. */
void index_pool_give_back(const char *source, struct index *index);
/* Closes those that have been replaced or removed, which frees their disk space. */
void index_pool_prune(void);
