/* A request's body, from its bytes to checked JSON. */
#pragma once

#include "webgui/http/call.h"

/* ERR_TOO_LARGE past the route's limit. */
int body_check_size(const struct http_call *call, int64_t bytes, struct err *err);
/* Unpacks the body, and parses it if the route is known to take JSON. A large one is left to
 * call_work(), and is not ready while call->work.run is set. */
void body_read(struct http_call *call);
/* Refuses a body that could not be read, or has a member that the route does not list. */
int body_check(struct http_call *call, struct err *err);
