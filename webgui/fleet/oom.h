/* What follows when a worker runs out of memory in spite of its plan, and the way back. */
#pragma once

#include "webgui/fleet/member.h"

/* Reloads the model a step lower; at the bottom it clears idle models away, and then fails. */
void oom_step_down(struct member *member, const struct verdict *verdict, const char *stderr_tail);
/* Reloads it without its ceiling, remembering what served in case that fails. */
void oom_step_up(struct member *member);
/* Sets a lower ceiling, and appends what that costs to `done`; false at the bottom. After a step up
 * the ceiling is `proven`, the settings that served before it, which are then forgotten. */
bool oom_lower_ceiling(struct tenant *tenant, struct load_settings *proven, int *failed_step_ups,
                       bool on_gpu, struct buf *done);
