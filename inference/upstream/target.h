/* The server that kennel-upstream speaks to, as far as requests and replies depend on it. */
#pragma once

#include "lib/prompt/prompt.h"

/* Code takes about this many bytes a token. It stands in where no tokenizer is at hand. */
#define BYTES_PER_TOKEN 3

struct target {
    /* Kennel's own child, whose extensions to OpenAI's API can be relied on. */
    bool is_llama_server;
    char model[256];              /* what it calls the model */
    const char *key;              /* may be NULL; it is blanked in whatever the server says */
    const struct fim_family *fim; /* NULL completes from the prefix alone */
    /* The model's, where its file is at hand, and what its makers advise. Each may be NULL. */
    const struct vocabulary *vocabulary;
    const struct sampling *sampling;
    int context;             /* 0 if unknown */
    unsigned refused_fields; /* see request_learn_refusal() */
};

/* "the endpoint" or "llama-server". */
static inline const char *target_name(const struct target *target)
{
    return target->is_llama_server ? "llama-server" : "the endpoint";
}
