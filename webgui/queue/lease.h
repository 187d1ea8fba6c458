/* Between the queue and the worker routes: a worker as the holder of leases on requests. */
#pragma once

#include "lib/common/json.h"
#include "lib/common/list.h"

struct replica;

struct lessee {
    /* The worker routes keep these up to date, and call lessee_changed(). */
    int pid, capacity;
    bool serving;
    struct replica *replica; /* NULL for a worker on the server's own machine */
    /* Stays the same when its process starts again, so that its files come back to it. */
    uint64_t address;
    /* There is work or a cancellation for it. Called from anywhere, so it only takes note. */
    void (*wake)(struct lessee *lessee);
    /* Its process has ended, and it has left the queue. */
    void (*ended)(struct lessee *lessee);

    /* The queue's own. */
    struct link link;
    struct lane *lane;
    struct list requests; /* the last `n_unsent` await its next poll */
    int n_unsent, n_not_completions;
    uint64_t last_given; /* counts requests; the lower, the longer it has had none */
    struct json *cancelled;
};

void lessee_join(struct lessee *lessee, const char *model);
/* It may have room that it did not have. */
void lessee_changed(struct lessee *lessee);
/* Its requests are queued again, or fail with `why`. */
void lessee_leave(struct lessee *lessee, const struct err *why);
/* What it has yet to hear of: {"requests", "cancel"}, or NULL if both would be empty. */
struct json *lessee_take_batch(struct lessee *lessee);
/* One entry of an upload's "results". A stale one is dropped, and a malformed one fails its
 * request. */
void lessee_take_result(struct lessee *lessee, const struct json *entry);
