/* The types or modules whose members are in reach at a cursor, guessed without a grammar. */
#pragma once

#include "lib/index/scene.h"

#define MAX_OWNERS 6

struct owners {
    char names[MAX_OWNERS]
              [MAX_NAME_BYTES + 1]; /* the likeliest first, and bases after their type */
    size_t count;
};

/* What `x` is in "x." by a declaration such as `x: T`, `x *T`, `T x` or `x = T()`, in the window or
 * the index; the enclosing class for `self` and `this`; or else the module or type x itself. */
struct owners owners_of(const struct scene *scene, struct span qualifier);
bool owners_include(const struct owners *owners, const char *name);
