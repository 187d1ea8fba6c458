/* A worker's side of docs/worker-protocol.md. One thread of its own keeps a poll outstanding and
 * another uploads, so the compute loop never waits for the server while it has work. Both outlast
 * any restart of the server. These functions are for the compute loop's thread, unless they say so.
 */
#pragma once

#include "lib/common/list.h"
#include "lib/worker/result.h"
#include "lib/worker/status.h"
#include "lib/worker/task.h"

#include <pthread.h>

/* One attempt at one request, from one life of the server. */
struct lease {
    int64_t id;
    int attempt;
    unsigned epoch;
};

enum worker_event_type {
    WORKER_TASK,
    WORKER_CANCEL,
    WORKER_RESET, /* the server has restarted: drop every request */
    WORKER_STOP,
    WORKER_WAKE, /* from another thread of the worker */
};

struct worker_event {
    enum worker_event_type type;
    struct lease lease; /* TASK; for CANCEL its id */
    struct task task;   /* TASK: the receiver releases it */
};

struct worker_identity {
    const char *data_dir, *model, *job;
    int capacity;
};

/* The identity's strings must outlive the client. */
struct worker_client *worker_client_start(struct worker_identity identity,
                                          const struct model_status *status);
/* Tries for a second to deliver what is unsent, the last status above all, and frees the client. */
void worker_client_finish(struct worker_client *client);

/* Takes the next event, waiting for one if `wait`. False if there is none. */
bool worker_client_next(struct worker_client *client, bool wait, struct worker_event *event);
/* Queues a WORKER_STOP. Safe from any thread. */
void worker_client_ask_to_stop(struct worker_client *client);

/* What the events not yet taken hold, cheaply enough to ask between any two ops. */
enum worker_news { NEWS_COMPLETION = 1, NEWS_CANCEL = 2, NEWS_RESET = 4, NEWS_STOP = 8 };
unsigned worker_client_news(const struct worker_client *client);
bool worker_client_will_cancel(struct worker_client *client, int64_t id);
/* Queues a WORKER_WAKE, with that news. Safe from any thread. */
void worker_client_wake(struct worker_client *client, unsigned news);

/* Queues a result. It leaves with the next flush. This and the next two are safe from any thread.
 */
void worker_client_send(struct worker_client *client, struct lease lease,
                        const struct result *result);
/* With `idle`, the caller has nothing else to do, and uploads by itself to save waking a thread. */
void worker_client_flush(struct worker_client *client, bool idle);
/* Waits until what is queued has been uploaded, so that a long answer is never in memory whole.
 * While the server cannot be reached it does not wait. */
void worker_client_drain(struct worker_client *client);
void worker_client_set_status(struct worker_client *client, const struct model_status *status);

/* A thread with a small stack. Exits the process if it cannot be had. */
pthread_t worker_start_thread(void *(*run)(void *), void *context);
