/* The figures of a model that its memory depends on. */
#pragma once

#include "lib/common/json.h"

/* Holds no pointer, so it copies by assignment. */
struct model_shape {
    int n_layers, n_embedding, n_feed_forward, n_heads, n_kv_heads, head_size, n_vocab;
    int n_experts, n_experts_used;
    int trained_context;
    bool is_encoder; /* it embeds, and keeps no cache */
    int64_t weight_bytes;
    int64_t expert_bytes; /* the part of weight_bytes that is experts' */

    /* Measured from the GGUF by lib/engine/dry_run.h. Where they are 0, the plan estimates them. */
    int64_t input_bytes;       /* the token embeddings, which stay on the host */
    int64_t output_bytes;      /* the output matrix, which may be those embeddings again */
    bool tied_output;          /* it is, so weight_bytes counts them once */
    int64_t cache_token_bytes; /* the KV cache for one token, in F16 */
    int64_t state_bytes;       /* the recurrent state of one sequence */
    int64_t vocabulary_bytes;  /* what the tokenizer's tables take in memory */
    int64_t
        compute_token_bytes; /* the compute buffer per token of a micro-batch, logits included */

    bool under_llama_server, under_vllm; /* by its assignment, so never stored */
};

struct json *model_shape_to_json(const struct model_shape *shape);
int model_shape_from_json(const struct json *json, struct model_shape *shape, struct err *err);
