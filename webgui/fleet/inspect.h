/* What a source is and what shape it has, before anything is assigned. */
#pragma once

#include "webgui/fleet/assignment.h"

struct inspection {
    const char *source, *name; /* the name may be NULL */
    void (*done)(struct inspection *inspection);

    bool failed;
    struct err err;
    struct assignment assignment;
    bool has_shape; /* a hub repository outside the catalogue has none until it is on disk */
    struct model_shape shape;
    unsigned roles;         /* those that it would take */
    struct err shape_error; /* for a local source without a shape */
};

/* The caller fills the first three fields, and keeps it in place until `done` is called, on the
 * loop. */
void inspect_source(struct inspection *inspection);
/* A follower of the jobs' step. */
void inspect_follow(void);
