/* Measures a GGUF by loading it without its weights, which takes milliseconds and little memory. */
#pragma once

#include "lib/plan/shape.h"

/* Fills the whole shape, for a split model from its first file. Needs engine_start(), and replaces
 * any engine_watch_log(). What the engine cannot load is ERR_MODEL_INVALID, with its reason. */
int dry_run_shape(const char *path, struct model_shape *shape, struct err *err);
/* For an architecture that libllama does not know: the shape by the header's usual keys alone. */
int dry_run_estimate(const char *path, struct model_shape *shape, struct err *err);
