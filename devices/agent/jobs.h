/* The workers' job files on a worker host. The server names a model and gives typed settings; the
 * command line comes from this host's own template. */
#pragma once

#include "lib/common/json.h"

/* Writes a job for each of `assigned` whose files `copies` has whole, and removes the others.
 * Returns the poll's "replicas", which the caller frees: each assignment with the watchdog's status
 * in "job" or with an "error", and each job that has yet to end. */
struct json *jobs_reconcile(const char *data_dir, const struct json *assigned,
                            const struct json *copies);
/* Whether each of those is ready, or was refused. */
bool jobs_have_settled(const struct json *replicas);
/* What their processes take from the CPU's free memory. */
int64_t jobs_own_bytes(const struct json *replicas);
