/* What people are told of hosts and replicas. */
#pragma once

#include "webgui/hosts/replica.h"

/* Brings replica->status up to date. */
void replica_describe(struct replica *replica);
/* For an event: {"host"}. */
struct json *replica_details(const struct replica *replica);
/* Whether it is worth listing: it is in use, or says why it cannot be. */
bool replica_is_shown(const struct replica *replica);
struct json *hosts_to_json(void);
