/* One watchdog per data directory. The kernel holds the lock, so a killed holder leaves none. */
#pragma once

#include "lib/common/err.h"

/* Holds the lock until this process and its forks have ended. Waits a moment for a watchdog that is
 * on its way out; one that stays is ERR_CONFLICT. */
int data_lock_take(const char *data_dir, struct err *err);
bool data_lock_is_held(const char *data_dir);
