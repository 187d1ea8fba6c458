/* DATA/run/fleet.json: what a restarted web process needs to carry on with the running workers. The
 * watchdog empties run/ when it starts, so a new server begins afresh. */
#pragma once

#include "lib/common/base.h"

/* Writes the file if anything in it has changed. */
void snapshot_save(void);
/* Brings back the members; false where there is no snapshot of this server. */
bool snapshot_restore(void);
