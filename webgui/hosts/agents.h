/* A worker host, from its agent's first poll until it leaves or is forgotten. */
#pragma once

#include "webgui/fleet/registry.h"

/* In any case, and never the server; or NULL. */
struct host *host_named(const char *name);
/* Moves its requests to other hosts, ends its poll with `because`, and frees it. */
void host_forget(struct host *host, enum err_code code, const char *because);
