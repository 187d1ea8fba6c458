/* The server's state for people and probes: /, /health, /ready, /metrics and the admin's status. */
#pragma once

#include "webgui/http/route.h"

/* What GET /admin/api/status answers. */
struct json *status_json(void);

extern const struct route status_routes[];
