/* What the engine's complaints mean, as the last status of a worker. */
#pragma once

#include "lib/worker/status.h"

/* Sets PHASE_OUT_OF_MEMORY only where an allocation failed, and otherwise PHASE_FAILED, each with
 * its cause and remedy. `doing` is such as "loading"; `path` is the model's file. */
void diagnose_engine_failure(const char *complaints, const char *doing, const char *path,
                             struct model_status *status);
