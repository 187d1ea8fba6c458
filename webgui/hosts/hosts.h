/* Worker hosts: their agents' polls, the files that they copy, and the admin API for them. What
 * they run is the fleet's to decide. docs/scaling.md gives the rules. */
#pragma once

#include "lib/common/err.h"
#include "webgui/http/route.h"

int hosts_start(struct err *err);
extern const struct route agent_routes[], bundle_routes[], host_routes[];
