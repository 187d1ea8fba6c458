/* Stopping without cutting an answer off: editors' requests that have begun may finish, while new
 * ones and /ready get 503. Workers, /health and the admin API are served to the end. */
#pragma once

#include "lib/common/err.h"

struct http_call;

/* Reads KENNEL_DRAIN_TIMEOUT. */
int drain_configure(struct err *err);
/* Quits the loop once no request is running, at once if none is. Those that outlast the time-out
 * are failed. */
void drain_begin(void);

/* For a routed call, which drain_release() must see when it ends. */
int drain_admit(struct http_call *call, struct err *err);
void drain_release(const struct http_call *call);
