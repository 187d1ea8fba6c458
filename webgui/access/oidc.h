/* Signing in with the company's account: OpenID Connect's code flow, with PKCE. */
#pragma once

#include "webgui/http/route.h"

/* After access_start(). With no provider it does nothing. */
int oidc_start(struct err *err);
/* Once the loop has ended, and before the database is closed. */
void oidc_stop(void);

extern const struct route oidc_routes[];
