/* The step in which features move their jobs along. With nothing under way, no timer runs. */
#pragma once

#include "lib/common/json.h"

/* `follow` is called in each step, in the order of adding. Where `show`, which may be NULL, then
 * gives something other than before, the status is said to have changed. It asks for a step. */
void jobs_add_follower(void (*follow)(void), struct json *(*show)(void));

/* Steps once the present callbacks have returned, or within that time. A step forgets earlier
 * wishes, so whatever still waits asks again. */
void jobs_step_soon(void);
void jobs_step_within(int64_t delay_ms);
