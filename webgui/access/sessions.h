/* Logins: single-use links, and the sessions that a link, the admin token, a key or a provider
 * opens. All end when the admin token changes. All but the admin token's links outlive a restart.
 */
#pragma once

#include "webgui/access/people.h"
#include "webgui/access/secret.h"

#define SESSION_LIFE_S (INT64_C(7) * 24 * 3600)
#define LOGIN_CODE_LIFE_S (INT64_C(24) * 3600)
#define INVITATION_LIFE_S SESSION_LIFE_S

/* Whose it is. With neither id, the admin token's. */
struct login {
    int64_t person_id;
    int64_t key_id; /* if a key logged in */
};

int sessions_load(struct err *err);

struct secret session_open(struct login login);
/* Whether it is open. Its person or key may have been refused since. */
bool session_find(const char *secret, struct login *login);
void session_close(const char *secret);
/* Browsers share cookies between a host's ports, so each server has a name of its own. */
const char *session_cookie_name(void);
/* Ends the person's sessions and invitations, in memory: the database does so by itself. */
void sessions_forget(int64_t person_id);

/* The admin UI's address with a new code in its fragment, which no proxy logs; the caller frees it.
 * The first logs in as the admin token, and the second as that person. */
char *login_link_new(void) NEVER_NULL;
char *invitation_new(int64_t person_id) NEVER_NULL;
/* Whether the code was good. It is not any more. */
bool login_code_redeem(const char *code, struct login *login);
