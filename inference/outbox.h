/* Results on their way to the server. Those that nobody waits for yet go with the next that
 * somebody does, so a reply that is not streamed takes one upload. */
#pragma once

#include "lib/worker/client.h"

#define OUTBOX_MAX_WAITING 64

struct outbox {
    struct worker_client *client;
    int n_waiting;
    bool due;
    result_fn *receive; /* if set, takes the results in the client's place */
    void *context;
};

static inline void outbox_add(struct outbox *outbox, struct lease lease, struct result result,
                              bool awaited)
{
    if (outbox->receive)
        outbox->receive(outbox->context, &result);
    else
        worker_client_send(outbox->client, lease, &result);
    outbox->due |= awaited || result_is_last(&result) || ++outbox->n_waiting >= OUTBOX_MAX_WAITING;
}
