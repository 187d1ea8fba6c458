/* The inside of the queue, shared by queue.c, which keeps requests, lease.c, which hands them to
 * workers, and worker_routes.c, which speaks to those. */
#pragma once

#include "lib/worker/task.h"
#include "webgui/core/loop.h"
#include "webgui/queue/run.h"
#include "webgui/queue/turns.h"
#include "webgui/queue/warmth.h"

/* One model's requests and workers. It is never freed; there is one for each name ever served. */
struct model_queue {
    struct link link;
    char model[128];
    struct turns waiting[N_PRIORITIES];
    struct list workers;
    size_t n_requests;
    int64_t n_skipped[N_FINISH_REASONS];
    struct timer dispatch;
    struct homes *homes; /* NULL until it has had two workers */
};

/* A process that serves the model, as the holder of leases on requests. */
struct worker {
    /* The worker routes keep these up to date, and call lease_worker_changed(). */
    int pid, capacity;
    bool serving;
    struct replica *replica;
    /* Stays the same when its process starts again, so that its files come back to it. */
    uint64_t address;
    /* There is work or a cancellation for it. Called from anywhere, so it only takes note. */
    void (*wake)(struct worker *worker);
    /* Its process has ended, and it has left the queue. */
    void (*ended)(struct worker *worker);

    /* lease.c's own. */
    struct link link;
    struct model_queue *queue;
    struct list requests; /* the last `n_unsent` await its next poll */
    int n_unsent, n_not_completions;
    uint64_t last_given; /* counts requests; the lower, the longer it has had none */
    struct json *cancelled;
    struct warmth warmth;
};

struct request {
    struct run run;
    struct model_queue *queue;
    struct task task;
    struct sink sink;
    int64_t id, arrived_us, leased_us;
    int attempt;

    /* It is in a line, or kept for a worker's next poll, or sent to it, or else about to end. */
    enum { WAITING, UNSENT, LEASED, ENDING } place;
    struct turn turn;
    struct link lease_link;
    struct worker *worker;
    struct timer timer;
    struct err *failure;
    enum finish_reason skipped_as; /* when it is ENDING with no failure */

    uint64_t prompt_key; /* as in warmth.h */
    struct reading reading;
    bool in_batch; /* its user has asked for other places meanwhile, so this may be a script */
    bool typed_on; /* it replaced an earlier keystroke, so this is a person after all */

    /* An unstreamed task's results, kept back until its last, so that it can always run again. */
    struct json *held;
    bool told_accepted, told_output;
    bool delivering, ended;
};

/* queue.c */

struct model_queue *model_queue_of(const char *model);
/* Takes it from its worker, and puts it at the front of its line. */
void request_queue_again(struct request *request);
/* The failure is told from the loop, so that any code may call this. */
void request_fail(struct request *request, const struct err *why);
/* Passes a result to the sink of the request `context`. Set `delivering` meanwhile, and call
 * request_free_if_ended() afterwards. */
void request_tell(void *context, const struct result *result);
void request_free_if_ended(struct request *request);

/* lease.c */

/* Hands out what waits, once the present callbacks have returned. */
void lease_dispatch_soon(struct model_queue *queue);
/* Whether any worker would take the task, given room; a NULL task is any. */
bool lease_has_taker(const struct model_queue *queue, const struct task *task);
/* Whether a worker is reading this request's prompt for an earlier one. */
bool lease_is_being_read(const struct request *request);
/* Takes it from its worker, who is told if `tell_worker` and it has been sent. */
void lease_end(struct request *request, bool tell_worker);

void lease_add_worker(struct worker *worker, const char *model);
/* It may have room that it did not have. */
void lease_worker_changed(struct worker *worker);
/* Its requests are queued again, or fail with `why`. */
void lease_remove_worker(struct worker *worker, const struct err *why);
/* What it has yet to hear of: {"requests", "cancel"}, or NULL if both would be empty. */
struct json *lease_take_batch(struct worker *worker);
/* One entry of an upload's "results". A stale one is dropped, and a malformed one fails its
 * request. */
void lease_take_result(struct worker *worker, const struct json *entry);
