/* Getting a model onto the disk, with its card, through a kennel-models job. */
#pragma once

#include "webgui/fleet/registry.h"

/* Starts the job if the model has no card, and judges it when it ends. */
void pull_follow(struct member *member);
/* A follower of the jobs' step. */
void pull_wake_fleet(void);
