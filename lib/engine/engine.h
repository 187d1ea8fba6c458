/* Starting libllama and ggml, and hearing what they log. */
#pragma once

#include "lib/common/base.h"

/* Call once, before any other use of the engine and before any thread starts. Without `use_gpus` no
 * Vulkan driver is opened, since one costs memory. Returns the instruction set of Kennel's own
 * kernels, or NULL where the engine computes with its own. */
const char *engine_start(bool use_gpus);

/* Gets each whole line that the engine logs, of any level, without its newline. NULL ends that. */
typedef void engine_log_fn(void *context, const char *line);
void engine_watch_log(engine_log_fn *watch, void *context);

/* The engine's first errors and warnings since engine_forget_complaints(), a line each, errors
 * first. Its log is not printed, so this is what explains a failed call. */
const char *engine_complaints(void) NEVER_NULL;
void engine_forget_complaints(void);
