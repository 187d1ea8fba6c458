/* Decides whether a call may use its route. */
#pragma once

#include "lib/common/err.h"
#include "webgui/access/sessions.h"

struct http_call;

/* A change made with a cookie must carry this header, which another site's page cannot add. */
#define FORGERY_HEADER "X-Kennel-Request"

/* Completes *caller, if this is the hash of a worker host's token. */
typedef bool host_finder(const struct secret_hash *hash, struct caller *caller);

/* Reads the tokens, people, keys, sessions and the proxies' settings. `changed` runs when the UI
 * has something new to show of them. */
int access_start(host_finder *find_host, void (*changed)(void), struct err *err);

/* Completes *caller, which has its address, or fails: with 401 for a missing or unknown credential,
 * and 403 for one that is good for something else. */
int access_check(const struct http_call *call, struct caller *caller, struct err *err);
/* Completes *caller as this login, unless its person or key is now refused. */
int access_admit_login(struct login login, struct caller *caller, struct err *err);
int access_check_not_forged(const struct http_call *call, struct err *err);
/* Whether even an editor on this machine needs a key. */
bool access_needs_keys(void);

/* Tells the call's key, if it has one, that it failed; or with no `err`, that a model answered. */
void access_note_outcome(const struct http_call *call, const struct err *err);
