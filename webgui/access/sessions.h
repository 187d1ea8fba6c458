/* Admins' logins: single-use codes, and the sessions that a code or the admin token opens. Both end
 * when the admin token changes. Sessions outlive a restart; codes do not. */
#pragma once

#include "lib/common/err.h"
#include "webgui/access/secret.h"

#define SESSION_LIFE_S (INT64_C(7) * 24 * 3600)
#define LOGIN_CODE_LIFE_S (INT64_C(24) * 3600)

int sessions_load(struct err *err);

struct secret session_open(void);
bool session_is_open(const char *secret);
void session_close(const char *secret);
/* Browsers share cookies between a host's ports, so each server has a name of its own. */
const char *session_cookie_name(void);

/* The admin UI's address with a new code in its fragment, which no proxy logs; the caller frees it.
 */
char *login_link_new(void) NEVER_NULL;
/* Whether the code was good. It is not any more. */
bool login_code_redeem(const char *code);
