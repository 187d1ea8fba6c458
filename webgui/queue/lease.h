/* Between the queue and the worker routes: a worker as the holder of leases on requests. */
#pragma once

#include "lib/common/json.h"
#include "lib/common/list.h"

struct lessee {
    /* The worker routes keep these up to date. */
    int pid, capacity;
    bool serving;
    /* There may be work or a cancellation for it. Called from anywhere, so it only takes note. */
    void (*wake)(struct lessee *lessee);
    /* Its process has ended, and it has left the queue. */
    void (*ended)(struct lessee *lessee);

    /* The queue's own. */
    struct link link;
    struct lane *lane;
    struct list requests;
    struct json *cancelled;
};

void lessee_join(struct lessee *lessee, const char *model);
/* Its requests are queued again, or fail with `why`. */
void lessee_leave(struct lessee *lessee, const struct err *why);
/* Leases it what it has room for: {"requests", "cancel"}, or NULL if both would be empty. */
struct json *lessee_take_batch(struct lessee *lessee);
/* One entry of an upload's "results". A stale one is dropped, and a malformed one fails its
 * request. */
void lessee_take_result(struct lessee *lessee, const struct json *entry);
