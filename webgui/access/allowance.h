/* Counts a caller's requests against their key's limits and their person's. */
#pragma once

#include "lib/common/err.h"
#include "webgui/http/caller.h"

/* One more request is running, or ERR_RATE_LIMITED. */
int allowance_begin(const struct caller *caller, struct err *err);
/* Once for each that began. `tokens` are those computed for it, even if it was cut short. */
void allowance_end(const struct caller *caller, int64_t tokens);
/* Stores the day's tokens now, which otherwise happens within five seconds. */
void allowance_flush(void);
