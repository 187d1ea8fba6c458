/* The models that Kennel serves unasked, and the stand-in for those that the hub refuses. */
#pragma once

#include "webgui/fleet/member.h"

/* The roles whose defaults are yet to be chosen, which takes a device report. */
unsigned defaults_pending(void);
void defaults_ask(unsigned roles);
/* Assigns the pending defaults, and hands roles to the stand-in and back. */
void defaults_follow(void);
