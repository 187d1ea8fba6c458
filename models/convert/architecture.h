/* A checkpoint's config.json, as figures and as a GGUF's metadata. */
#pragma once

#include <gguf.h>

#include "lib/card/architecture.h"
#include "models/convert/checkpoint.h"

#define MAX_HEAD_SIZE 1024

struct hyperparameters {
    const struct architecture *architecture;
    int n_layers, width, n_feed_forward, n_heads, n_kv_heads, head_size, n_vocab;
    int n_positions, n_token_types;
    bool has_shared_mlp; /* Granite 4's feed-forward, whose gate and up are one matrix */
    bool reranks;        /* a BERT that scores a pair of texts; see RERANK_OFFSET_KEY */
    bool has_output;     /* a matrix of its own, and not the embeddings again */
    /* Llama 3 stretches its slow rotations: the divisor of each of head_size / 2 frequencies. */
    bool has_rope_factors;
    float rope_factors[MAX_HEAD_SIZE / 2];
};

/* Fills `figures` and adds the architecture's keys to `gguf`. Whatever the engine would compute
 * differently from transformers is refused, with the setting's name. */
int architecture_read(const struct checkpoint *checkpoint, struct hyperparameters *figures,
                      struct gguf_context *gguf, struct err *err);
