/* The graph of one row: forward, the loss, and backward to the adapter's gradients.
 *
 * The backward pass is written out, where ggml could derive it, because ggml's sends gradients
 * through frozen weights by a slow op, and cannot work activations out twice. */
#pragma once

#include "finetune/lora.h"
#include "lib/training/memory.h"

struct graph_recipe {
    const struct base *base;
    const struct lora *lora;
    struct ggml_tensor *values, *gradients; /* laid out as lora->values; gradients are added to */
    int n_tokens, n_scored;
    bool checkpointing;
    bool has_outer_product; /* the device runs OUT_PROD well */
};

struct row_graph {
    struct ggml_cgraph *graph;
    /* Inputs. Those after `mask` have an entry for each scored token. */
    struct ggml_tensor *embeddings, *positions, *negated_positions, *mask;
    struct ggml_tensor *scored;  /* its index in the row */
    struct ggml_tensor *targets; /* its target's index among the logits of its chunk */
    struct ggml_tensor *weights, *minus_ones;
    /* The probability of each target, in chunks of RUN_LOGIT_ROWS. */
    struct ggml_tensor *chances[RUN_MAX_ROW_TOKENS / RUN_LOGIT_ROWS];
};

/* The most tensors that a graph of this model has. */
size_t graph_capacity(const struct base *base);
struct row_graph graph_build(struct ggml_context *context, const struct graph_recipe *recipe);
