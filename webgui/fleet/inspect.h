/* What a source is and what shape it has, before anything is assigned. It reads the disk and may
 * run kennel-models, so it is not for the loop's thread. */
#pragma once

#include "webgui/fleet/assignment.h"

struct inspection {
    struct assignment assignment;
    bool has_shape; /* a hub repository outside the catalogue has none until it is on disk */
    struct model_shape shape;
    unsigned roles;         /* those that it would take */
    struct err shape_error; /* for a local source without a shape */
};

/* `name` may be NULL. */
int inspect_source(const char *source, const char *name, struct inspection *out, struct err *err);
