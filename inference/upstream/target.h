/* The server that kennel-upstream speaks to, as far as requests and replies depend on it. */
#pragma once

#include "lib/prompt/prompt.h"

/* Code takes about this many bytes a token. It stands in where no tokenizer is at hand. */
#define BYTES_PER_TOKEN 3

struct target {
    /* Kennel's own children, whose extensions to OpenAI's API can be relied on. */
    bool is_llama_server, is_vllm;
    bool is_vllm_endpoint;        /* somebody else's, of any release and with any flags */
    char model[256];              /* what it calls the model */
    const char *key;              /* may be NULL; it is blanked in whatever the server says */
    const struct fim_family *fim; /* NULL completes from the prefix alone */
    /* The model's, where its file is at hand, and what its makers advise. Each may be NULL. */
    const struct vocabulary *vocabulary;
    const struct sampling *sampling;
    int context;             /* 0 if unknown */
    unsigned refused_fields; /* see request_learn_refusal() */
    char secret[33]; /* salts the names of caches, so that a server does not learn who asks */

    /* For steering.h. */
    struct lexicon *lexicon;
    struct prefixes *prefixes;
    struct tokens end_tokens, control_tokens; /* what ends a chat, and a fill */
    int fill_context;
};

static inline bool target_is_child(const struct target *target)
{
    return target->is_llama_server || target->is_vllm;
}

static inline const char *target_name(const struct target *target)
{
    return target->is_llama_server ? "llama-server" : target->is_vllm ? "vLLM" : "the endpoint";
}
