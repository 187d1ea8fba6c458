/* The names in and around a cursor's scene, each with how much speaks for its being written next.
 */
#pragma once

#include "lib/index/scene.h"

struct likely_name {
    struct span text, qualifier; /* the qualifier is that of its weightiest use */
    uint32_t hash;
    double as_member, as_bare, best_use;
    double in_window, in_parallels, in_kindred; /* the worth of its uses, by where they are */
    int n_passages;                             /* the kindred ones that use it */
    size_t last_passage;                        /* 1 more than the last of those */
    bool is_local;                              /* the window declares it or assigns to it */
    bool is_imported, is_used; /* on a line of the window that imports, and on any other */
};

struct likely_names {
    struct likely_name *items;
    size_t count;
    uint32_t *slots; /* by hash, each 1 more than a place in `items` */
};

/* They point into the scene. */
struct likely_names likely_names_of(const struct scene *scene);
void likely_names_release(struct likely_names *names);
/* NULL if it is not among them. */
const struct likely_name *likely_names_find(const struct likely_names *names, struct span text);
