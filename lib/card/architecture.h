/* The architectures that Kennel converts from safetensors, and what sets each apart. Any other is
 * served from a GGUF, and cannot be trained. */
#pragma once

#include "lib/common/buf.h"

enum architecture_id {
    ARCH_LLAMA,
    ARCH_QWEN2,
    ARCH_QWEN3,
    ARCH_GRANITE,
    ARCH_BERT,
    N_ARCHITECTURES
};

struct architecture {
    const char *name; /* in a GGUF, and config.json's model_type */
    enum architecture_id id;
    bool is_trainable;
    bool rotates_neighbours; /* in a head, where others rotate its halves */
    bool norms_heads;        /* of queries and keys */
    bool has_multipliers;    /* of embeddings, attention's scores, residuals and logits */
};

/* NULL for any other name. */
const struct architecture *architecture_find(const char *name);

struct architecture_names {
    char text[128];
};
/* "llama, qwen2 or bert": all of them, or those that can be trained. */
struct architecture_names architecture_names(bool trainable_only);
