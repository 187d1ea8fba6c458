/* Before anything is assigned: what a source is, and what placement would do with it. */
#pragma once

#include "webgui/fleet/registry.h"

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

struct preview {
    struct claim claim;
    struct decision decision;
    uint64_t evicts;
    /* Those that could no longer be loaded, or only with less, since it is pinned. */
    uint64_t stops, lowers;
};

/* Changes nothing, and counts busy models as idle, since they will be.
 * `instead_of` is a member whose place the model would take, or NULL. The devices must be known. */
void preview_model(const struct model_shape *shape, const struct model_options *options,
                   unsigned roles, const struct member *instead_of, struct preview *preview);
/* {"verdict": "fits", "fits_after_evicting" or "needs_more", "fits", "message", "error",
 * "evicts", "stops", "lowers", "needed_bytes", "missing_bytes", "context", "trained_context",
 * "degraded", "notes"}. */
struct json *preview_to_json(const struct preview *preview);
