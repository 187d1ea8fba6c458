/* The job that copies a host's models and adapters. It is a process apart from the agent, so that
 * no slow disk or long copy delays a heartbeat. */
#pragma once

#include "lib/common/err.h"

/* Follows the agent's assignments until it is killed. Returns only if it cannot. */
int fetcher_run(const char *data_dir, struct err *err);
