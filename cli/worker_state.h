/* How a worker host stands, by the files that its agent publishes. */
#pragma once

#include "lib/common/json.h"

/* Whether `kennel worker` has set this data directory up. */
bool is_worker_data_dir(const char *data_dir);
/* Fails, saying why, unless the agent is alive and, with `ready`, in contact and settled. */
int worker_state_check(const char *data_dir, bool ready, struct err *err);
/* {"ready", "worker": {"name", "server", "message"}}, which the caller frees. */
struct json *worker_state_json(const char *data_dir);
