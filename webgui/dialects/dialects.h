/* The routes that editor plugins and SDKs call. Each dialect translates its requests into tasks,
 * and their results back, so nothing behind this folder knows which client asked. */
#pragma once

#include "webgui/http/route.h"

extern const struct route openai_routes[];
extern const struct route tabby_routes[];
extern const struct route llama_routes[];
extern const struct route ollama_routes[];
extern const struct route refact_routes[];
extern const struct route responses_routes[];
extern const struct route anthropic_routes[];

/* All of the above, then NULL. */
extern const struct route *const dialect_tables[];

/* The agents' protocols, whose readers and writers need no socket (exchange.h). */
extern const struct translation responses_translation, anthropic_translation;
