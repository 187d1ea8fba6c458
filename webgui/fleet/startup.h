/* Which models a start serves: those added earlier, and those of this start's flags or defaults. */
#pragma once

#include "webgui/fleet/member.h"

/* Assigns a flag's or a default's model, with the options that it was last given. */
struct member *startup_assign(const char *source, enum origin origin, struct err *err);
