/* "Did you mean": the known name nearest to a mistyped one. */
#pragma once

#include "lib/common/base.h"

/* Start with {.typed = word}. */
struct spelling {
    const char *typed;
    const char *best; /* NULL while no name is near enough; `best_len` bytes of it matched */
    size_t best_len, best_distance;
};

/* Offers the first `len` bytes of `known`, which must outlive the guess. Case is ignored. */
void spelling_consider(struct spelling *guess, const char *known, size_t len);
