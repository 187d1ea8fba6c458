/* Finds a call's route. */
#pragma once

#include "webgui/http/route.h"

/* Adds the rows of each table, up to a NULL. */
void router_add(const struct route *const *tables);
/* Sets the call's path, route and path parameter. The base path is taken off where the URL has it,
 * so a proxy may strip it or keep it. Where only the method is wrong, the route is set too. */
int router_match(struct http_call *call, const char *url, struct err *err);
/* [{"method", "path", "access", "audit"}] */
struct json *router_table_json(void);
