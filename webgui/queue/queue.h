/* Tasks wait here for a worker of their model: completions before chat before embeddings, with
 * users taking turns.
 *
 * A suggestion, which is a fill that is neither exact nor in the background, may be skipped while
 * it waits: it ends with no text, as FINISH_REPLACED or FINISH_LATE. docs/limits.md says when.
 */
#pragma once

#include "lib/worker/task.h"
#include "webgui/http/route.h"
#include "webgui/queue/run.h"

#define QUEUE_MAX_REQUESTS 4096
/* How long a completion waits for a model that is loading, and a person's suggestion for a busy
 * one. Other tasks wait on. */
#define QUEUE_COMPLETION_WAIT_MS 2000

/* Takes the task, also on failure: the queue is full, or fleet_admit() refuses. */
struct run *queue_submit(const char *model, struct task *task, struct sink sink, struct err *err);

/* For the fleet. None calls back into it before returning. */

/* The model's worker has ended. Its requests are queued again, once, or fail with `why`. */
struct replica;
void queue_replica_ended(const char *model, const struct replica *replica, int pid,
                         const struct err *why);
/* The model has failed or been removed: all of its requests fail with `why`. */
void queue_fail_model(const char *model, const struct err *why);

void queue_count(const char *model, size_t *n_waiting, size_t *n_running);
int64_t queue_count_skipped(const char *model, enum finish_reason reason);
/* How many requests that replica holds. */
size_t queue_replica_count(const char *model, const struct replica *replica);
/* Says that a replica may take what it would not before. */
void queue_look_again(const char *model);

extern const struct route worker_routes[];
