/* What a worker's reports and the end of its process lead to: serving, a restart, a step down, a
 * wait for a busy device, or a failure. It is the same for every host. */
#pragma once

#include "webgui/fleet/registry.h"

/* Takes the watchdog's status of its job, which may be NULL or of an earlier tag. */
void replica_take_job(struct replica *replica, const struct json *job);
/* A worker's report. Returns 1 for a worker that is being stopped, and must be leased nothing. */
int replica_take_report(struct replica *replica, int pid, const struct model_status *status);
/* Its worker may live on, but counts as starting until it is heard from. */
void replica_lose_worker(struct replica *replica, const char *cause);
