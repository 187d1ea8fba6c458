/* Worker hosts: their agents' polls, the files that they copy, and the admin API for them. What
 * they run is the fleet's to decide. docs/scaling.md gives the rules. */
#pragma once

#include "webgui/fleet/fleet.h"

int hosts_start(struct err *err);
extern const struct route agent_routes[], bundle_routes[], host_routes[];

int fleet_worker_report(const char *name, const char *job, int pid,
                        const struct model_status *status, struct err *err);
