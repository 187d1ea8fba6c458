/* The routes that editor plugins and SDKs call. Each dialect translates its requests into tasks,
 * and their results back, so nothing behind this folder knows which client asked. */
#pragma once

#include "webgui/http/route.h"

extern const struct route openai_routes[];
extern const struct route tabby_routes[];
extern const struct route llama_routes[];
extern const struct route ollama_routes[];
extern const struct route refact_routes[];

/* All of the above, then NULL. */
extern const struct route *const dialect_tables[];
