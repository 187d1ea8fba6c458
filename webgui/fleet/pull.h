/* Getting a model onto the disk, with its card, through a kennel-models job. */
#pragma once

#include "webgui/fleet/registry.h"

/* Starts the job if the model has no card, and judges it when it ends. */
void pull_follow(struct member *member);
/* Reads the progress that the job has published. */
void pull_read_progress(struct member *member);
