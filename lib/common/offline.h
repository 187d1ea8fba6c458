/* `--offline`, or KENNEL_OFFLINE. Whatever would connect to another host asks here first. */
#pragma once

#include "lib/common/err.h"

/* Any value but an empty one, 0, false, no and off forbids, so that a typing slip fails safe. */
bool is_offline(void);
/* When offline, fails with ERR_FORBIDDEN. `action` follows "cannot", and `remedy` is what works
 * without a network. */
int offline_check(const char *action, const char *remedy, struct err *err);
