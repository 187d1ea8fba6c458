/* Says who failed a request (the hub, a proxy, or the network between) and what to do about it.
 * Each function fills `err` for the request that hub->curl has just made, and returns whether
 * trying again may help. Of a URL only the host is shown, since the rest may hold a signature. */
#pragma once

#include "models/hub/request.h"

/* No whole reply came. `detail` is libcurl's error text. */
bool diagnose_transport(const struct hub *hub, const char *url, CURLcode code, const char *detail,
                        struct err *err);
/* The reply has an error's status. */
bool diagnose_status(const struct hub *hub, const char *url, const struct hub_request *request,
                     struct err *err);
