/* Finds which source a cursor is in, and what to retrieve for it, on a helper thread. */
#pragma once

#include "webgui/retrieval/errand.h"
#include "webgui/retrieval/reach.h"
#include "webgui/retrieval/retrieval.h"

/* Takes `found`, which is an array. The reach lasts only as long as the call. */
typedef void cursor_found_fn(void *context, const struct reach *reach, struct json *found);

/* Takes the reach, and copies what it needs of the rest. With `wish->source`, the reach is that
 * source, and the cursor is taken to be in it. */
struct errand *cursor_lookup_start(struct reach *reach, const struct retrieval *wish,
                                   const struct fill *fill, int budget_tokens,
                                   cursor_found_fn *done, void *context) NEVER_NULL;
