/* The fleet's one step: it looks at how things are, and does what is missing. Everything else only
 * records a fact or a wish, and asks for a step. With nothing due, no timer runs. */
#pragma once

#include "lib/common/base.h"

struct member;

/* Steps once the present callbacks have returned. */
void fleet_step_soon(void);
/* Steps no later than this time of the monotonic clock. A step forgets earlier wishes, so whatever
 * still waits asks again. */
void fleet_step_at(int64_t due_ms);
/* Whether that time has come; if not, asks for a step then. */
bool fleet_is_due(int64_t due_ms);
/* Whether the model has had nowhere to run for so long that requests are refused instead of kept
 * waiting. If not yet, asks for a step then. */
bool fleet_wait_is_hopeless(const struct member *member);
