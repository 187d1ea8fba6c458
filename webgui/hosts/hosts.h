/* Worker hosts and the replicas of models on them, as the rest of the web process sees them.
 * docs/scaling.md gives the rules. */
#pragma once

#include "lib/worker/status.h"
#include "lib/worker/task.h"
#include "webgui/access/caller.h"
#include "webgui/http/route.h"

/* How often a worker that is to stop is asked whether it still holds requests. */
#define HOSTS_RETIRING_CHECK_MS 100

struct member;
/* One model on one host. The queue is told before one is freed. */
struct replica;

/* For the queue and the worker routes. */

/* The replica whose worker calls its job this, or NULL for a job of the server's own machine. */
int replica_of_job(const char *model, const char *job, struct replica **replica, struct err *err);
/* Fails if the caller may not speak for that, or its host is out of contact. */
int replica_check_worker(const struct replica *replica, const struct caller *caller,
                         struct err *err);
/* Rises each time its host is given up. */
unsigned replica_epoch(const struct replica *replica);
void replica_report(struct replica *replica, int pid, const struct model_status *status);
/* False while it is being retired, or its host lacks the task's adapter. A NULL task is any. */
bool replica_takes(const struct replica *replica, const struct task *task);

/* For the fleet. */

/* Does what is missing on the hosts. It is part of the fleet's step. */
void hosts_step(void);
bool hosts_exist(void);
/* Whether a model that the server's own machine cannot hold may still be served. */
bool hosts_are_expected(void);
/* Whether the server's own machine is to run the model. */
bool hosts_include_server(const struct member *member);
/* Whether a replica serves the model; and whether one does, or is on its way to. */
bool hosts_serve(const struct member *member);
bool hosts_can_serve(const struct member *member);
/* Whether the model is for worker hosts alone, and has had none for too long to keep requests
 * waiting. */
bool hosts_are_long_missing(const struct member *member);
/* Replaces the status of the server's own worker with a replica's, where that says more. */
void hosts_amend_status(const struct member *member, struct model_status *status);
/* The least context of the replicas that serve and of `own`, which is 0 if unknown. */
int hosts_context(const struct member *member, int own);

enum hosts_wish { HOSTS_LOAD, HOSTS_UNLOAD, HOSTS_RETRY };
void hosts_pass_wish(const struct member *member, enum hosts_wish wish);

/* For the status and the metrics. */

/* Adds "hosts". */
void hosts_add_status(struct json *status);
/* Adds "placement" and "replicas" to one of status.models[]. */
void hosts_add_replicas(const struct member *member, struct json *model);
void hosts_add_metrics(struct buf *out);

/* Reads the settings, the join tokens and the models' placements. Call it before fleet_start(). */
int hosts_start(struct err *err);
/* The agents' routes, and the admin API. */
extern const struct route agent_routes[], bundle_routes[], host_routes[];
