/* The last hour, minute by minute, for the admin UI's charts. It is kept in memory only. */
#pragma once

#include "webgui/records/usage.h"

void activity_add(const struct usage_record *record);
/* The oldest first: [{"time_ms", "completion", "chat", "embedding", "failed", "p50_ms", "p95_ms"}].
 * The percentiles are of the time to the first token, and null in a minute with no answer. */
struct json *activity_json(void);
