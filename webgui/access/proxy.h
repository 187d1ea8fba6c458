/* What trusted reverse proxies say of a client: its address and, with single sign-on, who it is.
 * The same headers from any other peer are ignored. */
#pragma once

#include "lib/common/err.h"
#include "webgui/http/caller.h"

struct http_call;

int proxy_load(struct err *err);
/* Sets the call's address, and whether it came through a trusted proxy. */
void proxy_find_client(struct http_call *call);
/* If the proxy names a person, takes its word for their groups and sets *person_id. */
int proxy_identify(const struct http_call *call, int64_t *person_id, struct err *err);
