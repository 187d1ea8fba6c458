/* The inside of the queue: what queue.c, which keeps requests, shares with lease.c, which hands
 * them to workers. */
#pragma once

#include "webgui/core/loop.h"
#include "webgui/queue/homes.h"
#include "webgui/queue/lease.h"
#include "webgui/queue/queue.h"
#include "webgui/queue/turns.h"

/* One model's requests and workers. A lane is never freed; there is one for each name ever served.
 */
struct lane {
    struct link link;
    char model[128];
    struct turns waiting[N_PRIORITIES];
    struct list lessees;
    size_t n_requests;
    struct timer dispatch;
    struct homes *homes; /* NULL until it has had two workers */
};

struct request {
    struct run run;
    struct lane *lane;
    struct task task;
    struct sink sink;
    int64_t id, arrived_us, leased_us;
    int attempt;

    /* It is in a line, or kept for a lessee's next poll, or sent to it, or else about to fail. */
    enum { WAITING, UNSENT, LEASED, DOOMED } place;
    struct turn turn;
    struct link lease_link;
    struct lessee *lessee;
    struct timer timer;
    struct err *doom;

    /* An unstreamed task's results, kept back until its last, so that it can always run again. */
    struct json *held;
    bool told_accepted, told_output;
    bool delivering, ended;
};

struct lane *lane_of(const char *model);
/* Hands out what waits, once the present callbacks have returned. */
void lane_dispatch_soon(struct lane *lane);
/* Whether any worker would take the task, given room; a NULL task is any. */
bool lane_is_served(const struct lane *lane, const struct task *task);

/* Takes it from its worker, and puts it at the front of its line. */
void request_queue_again(struct request *request);
/* Takes it from its worker, who is told if `tell_worker` and it has been sent. */
void request_end_lease(struct request *request, bool tell_worker);
/* The failure is told from the loop, so that any code may call this. */
void request_doom(struct request *request, const struct err *why);
/* Passes a result to the sink of the request `context`. Set `delivering` meanwhile, and call
 * request_free_if_ended() afterwards. */
void request_tell(void *context, const struct result *result);
void request_free_if_ended(struct request *request);
