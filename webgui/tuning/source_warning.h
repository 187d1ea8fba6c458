/* What admins should know of a source's limit. It keeps the text from other keys, but not what an
 * adapter has learnt from it: whoever may use a model may use all of its adapters. Each result is
 * NULL or for the caller to free. */
#pragma once

#include "lib/training/run.h"
#include "webgui/sources/source.h"

/* For a run on any limited source. */
char *source_training_warning(const struct run_settings *settings);
