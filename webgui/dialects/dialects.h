/* The routes that editor plugins and SDKs call. Each dialect translates its requests into tasks,
 * and their results back, so nothing behind this folder knows which client asked. */
#pragma once

#include "webgui/http/route.h"

extern const struct route openai_routes[];
extern const struct route tabby_routes[];
extern const struct route sweep_routes[];
void sweep_predict_edit(struct http_call *call);
extern const struct route llama_routes[];
extern const struct route ollama_routes[];
extern const struct route refact_routes[];
extern const struct route responses_routes[];
extern const struct route anthropic_routes[];
extern const struct route mcp_routes[];
extern const struct route rerank_routes[];

/* Tabby shares /v1/completions with OpenAI, whose handler asks it first. */
extern const struct translation tabby_completion;
/* What the admin UI's playground serves too. */
extern const struct translation openai_chat;
void openai_complete(struct http_call *call);

/* All the tables above, then NULL. */
extern const struct route *const dialect_tables[];

/* The routes of kennel-eval, which are for the worker token. */
extern const struct route score_routes[];
