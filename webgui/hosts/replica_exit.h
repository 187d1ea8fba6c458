/* What the end of a replica's worker means, and what follows: a restart, a step down or a failure.
 */
#pragma once

#include "webgui/hosts/replica.h"

/* `entry` is the agent's account of the replica's present tag. */
void replica_judge(struct replica *replica, const struct json *entry);
/* Reloads it without its ceiling, remembering what served in case that fails. */
void replica_step_up(struct replica *replica);
