/* The one judgement of whether all is well, which the admin UI, `kennel status` and the alerts
 * show. It reads nothing but the status. */
#pragma once

#include "lib/common/json.h"

/* {"level": "ok", "empty", "busy", "warning" or "error", "summary", "problems": [{"level", "kind",
 * "subject", "message"}]}, with the errors first. An error is what makes requests fail. */
struct json *health_judge(const struct json *status) NEVER_NULL;
/* Appends that judgement's problems as Prometheus text. */
void health_add_metrics(const struct json *health, struct buf *out);
