/* Asks the provider again about everyone who has signed in, with their refresh tokens, so that
 * leaving a group or the company takes effect by itself. The tokens live only in the database. */
#pragma once

#include "webgui/access/oidc_provider.h"
#include "webgui/access/people.h"

void oidc_checks_start(void);
/* Waits briefly for the checks under way, since a provider may have replaced their tokens. */
void oidc_checks_stop(void);

/* Takes the provider's word from a sign-in that has succeeded, and has the person checked from now.
 */
void oidc_checks_enrol(struct principal *person, const struct oidc_talk *talk);
/* Tells the admin of a failure that is not about one person. */
void oidc_warn(const struct err *err);
