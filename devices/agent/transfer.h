/* Copying one bundle from the server, a piece at a time. */
#pragma once

#include "lib/common/resumable.h"
#include "lib/common/server_client.h"
#include "lib/join/bundle.h"
#include "lib/worker/status.h"

struct transfer {
    struct part_hasher hasher; /* of the present part, as far as it has been read or fetched */
    struct bundle bundle;
    struct model_status status; /* PHASE_IDLE once the copy is whole */
    int64_t due_ms;             /* of its next step, by the monotonic clock */
    int n_failures;

    struct json *manifest; /* NULL until the server has given it */
    int part;              /* from 1 */
    struct resumable copy; /* of that part; {0} before it is begun */
    int64_t earlier_bytes; /* in the parts before */
    int64_t began_ms, n_fetched_bytes;
};

struct transfer *transfer_new(const char *data_dir, const struct bundle *bundle) NEVER_NULL;
void transfer_free(struct transfer *transfer);
/* Does one piece of the work, and sets `status` and `due_ms`. */
void transfer_step(struct transfer *transfer, const char *data_dir, struct server_client *server);
