/* The lines that a worker host sends, kept as the log of a job called kennel-host-NAME, so that
 * whatever shows logs shows these too. */
#pragma once

#include "lib/common/json.h"

/* `lines` is a poll's "log", and may be anything. */
void host_log_append(const char *host, const struct json *lines);
void host_log_remove(const char *host);
/* At a start: removes those of hosts that have been silent for a day. */
void host_logs_sweep(void);
