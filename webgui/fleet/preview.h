/* What placement would do with a model, changing nothing. Busy models count as idle, since they
 * will be. */
#pragma once

#include "webgui/fleet/registry.h"

struct preview {
    struct claim claim;
    struct decision decision;
    uint64_t evicts;
};

/* `instead_of` is a member whose place the model would take, or NULL. The devices must be known. */
void preview_model(const struct model_shape *shape, const struct model_options *options,
                   unsigned roles, const struct member *instead_of, struct preview *preview);
/* {"verdict": "fits", "fits_after_evicting" or "needs_more", "fits", "message", "error",
 * "evicts", "needed_bytes", "missing_bytes", "context", "trained_context", "degraded", "notes"}. */
struct json *preview_to_json(const struct preview *preview);
