/* Which program computes for a model. docs/engines.md gives the rules. */
#pragma once

#include "lib/card/card.h"

enum engine {
    ENGINE_AUTO,         /* as an option only: engine_choose() decides */
    ENGINE_KENNEL,       /* kennel-infer */
    ENGINE_LLAMA_SERVER, /* a llama-server that kennel-upstream starts */
    ENGINE_VLLM,         /* a vLLM that it starts */
    ENGINE_UPSTREAM,     /* somebody else's OpenAI-compatible endpoint */
    N_ENGINES
};

/* The variable that names a llama-server to run in place of the packaged one. */
#define LLAMA_SERVER_VARIABLE "KENNEL_LLAMA_SERVER"

/* "auto", "kennel", "llama-server", "vllm" or "upstream". */
const char *engine_name(enum engine engine);
int engine_from_name(const char *name, enum engine *engine, struct err *err);

/* The engine for a model on disk that fills these roles. Pure. */
enum engine engine_choose(const struct card *card, unsigned roles, bool has_llama_server);
/* A sentence on why it is not Kennel's own worker, or on what it lacks there; or NULL. */
const char *engine_choice_note(const struct card *card, unsigned roles, enum engine chosen);

/* The admin's llama-server, or else the packaged one, which may be missing. The caller frees it. */
char *llama_server_path(void) NEVER_NULL;
bool llama_server_is_packaged(void);
