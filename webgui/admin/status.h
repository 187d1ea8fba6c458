/* The server's state for people and probes: /, /health, /ready, /metrics and the admin's status. */
#pragma once

#include "webgui/http/route.h"

/* What GET /admin/api/status answers. `with_quotes` is for admins' eyes alone: it adds the words
 * of another engine's last error, which may quote a request and the passages in it. */
struct json *status_json(bool with_quotes);

extern const struct route status_routes[];
