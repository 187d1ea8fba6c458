/* Models, replicas and hosts as the status shows them. */
#pragma once

#include "webgui/fleet/registry.h"

/* One of status.models[]. Without `with_quotes` it lacks another engine's last error, which may
 * quote somebody's request. */
struct json *member_to_json(const struct member *member, bool with_quotes);
/* 0 for a model that is serving, idle or failed. */
int64_t member_since_progress_ms(const struct member *member);
/* 0 unless it is loaded. */
int64_t replica_planned_bytes(const struct replica *replica);
/* The worker hosts. */
struct json *hosts_to_json(void);
