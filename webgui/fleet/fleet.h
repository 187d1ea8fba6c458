/* The assigned models, as the rest of the web process sees them. The fleet decides which are
 * downloaded, loaded and evicted, and makes it so by writing job files. */
#pragma once

#include "lib/worker/task.h"
#include "webgui/fleet/model.h"
#include "webgui/http/caller.h"
#include "webgui/http/route.h"

size_t fleet_count(void);
const struct model *fleet_at(size_t index);
/* By name or source, in any case, with or without ":latest"; or NULL. */
const struct model *fleet_find(const char *name);
/* The model that a request for `role` means; an empty or NULL name is the role's default. Fails
 * with ERR_MODEL_NOT_FOUND, listing the names that exist, or with ERR_INVALID_REQUEST for a model
 * that cannot do that. */
const struct model *fleet_resolve(const char *name, enum role role, struct err *err);
/* ERR_CONFLICT for a model that another engine serves, since only Kennel's own applies adapters. */
int fleet_check_takes_adapters(const struct model *model, struct err *err);
/* Unloads a model that is serving, unless it is pinned or busy. Its next request loads it. */
void fleet_release(const char *name);

/* For the queue. */

/* Whether a request may wait for this model, which is loaded if it was evicted. One that is not on
 * disk yet, or has failed, is refused as fleet_explain() says. */
int fleet_admit(const char *name, struct err *err);
/* Why the model is not answering: phase, percentage and time since the last progress, or cause,
 * figures and remedy. */
void fleet_explain(const char *name, struct err *err);
/* How many requests wait for the model or run on it, each time that changes. */
void fleet_set_demand(const char *name, size_t n_requests);
/* How long one request may run on the model; 0 is no limit. */
int64_t fleet_busy_timeout_ms(const char *name);

/* For the worker routes. The queue is told before a replica is freed. */

/* The replica whose worker calls its job this. */
int replica_of_job(const char *model, const char *job, struct replica **found, struct err *err);
/* Fails if the caller may not speak for that, or its host is out of contact. */
int replica_check_worker(const struct replica *replica, const struct caller *caller,
                         struct err *err);
/* Rises each time its host is given up. */
unsigned replica_epoch(const struct replica *replica);
/* Returns 1 for a worker that is being stopped, and must be leased nothing. */
int replica_report(struct replica *replica, int pid, const struct model_status *status);
/* False while it is draining, or its host lacks the task's adapter. A NULL task is any. */
bool replica_takes(const struct replica *replica, const struct task *task);

/* For the status and the metrics. */

/* Adds "models", "jobs", "aliases", "devices" and "hosts". `with_quotes` is as for status_json().
 */
void fleet_add_status(struct json *status, bool with_quotes);
/* Appends Prometheus text: phases, memory, degraded models and restarts. */
void fleet_add_metrics(struct buf *out);
/* Whether every assigned model has served or been evicted. */
bool fleet_ready(void);

/* Reads the assignments, and reconciles the job files with them. */
int fleet_start(const struct fleet_hooks *hooks, struct err *err);
/* The admin API for models and jobs. */
extern const struct route fleet_routes[];
