/* One choice's tool calls, from the pieces that a server streams to those that Kennel's results
 * promise: named in their first piece, and one after another. Pure. */
#pragma once

#include "lib/worker/result.h"

#define CALLS_MAX_BYTES (16 * MIB)

/* {0} has none. */
struct streamed_calls {
    struct streamed_call *items;
    size_t count, n_closed, bytes;
};

struct choice_sink {
    result_fn *receive;
    void *context;
    int index;
};

/* Takes one element of "tool_calls". */
int streamed_calls_add(struct streamed_calls *calls, const struct json *piece,
                       const struct choice_sink *sink, struct err *err);
/* Sends what was held back. Fails for a call that never got a name. */
int streamed_calls_end(struct streamed_calls *calls, const struct choice_sink *sink,
                       struct err *err);
void streamed_calls_release(struct streamed_calls *calls);
