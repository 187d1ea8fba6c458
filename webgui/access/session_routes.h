/* Logging in and out. */
#pragma once

#include "webgui/access/sessions.h"
#include "webgui/http/route.h"

/* Opens a session, adds its cookie to the coming reply, audits a login made `how`, and fills
 * *caller; or fails as person_check() does. The cookie has no Path, so the call's own must be
 * /admin/api/SOMETHING, with no further slash. */
int session_begin(struct http_call *call, struct login login, const char *how,
                  struct caller *caller, struct err *err);

extern const struct route session_routes[];
