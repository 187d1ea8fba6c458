/* The graph of some rows, padded to one length: forward, the loss, and backward to the adapter's
 * gradients.
 *
 * The backward pass is written out, where ggml could derive it, because ggml's sends gradients
 * through frozen weights by a slow op, and cannot work activations out twice. */
#pragma once

#include "finetune/lora.h"
#include "lib/training/memory.h"

#define GRAPH_MAX_CHUNKS (RUN_MAX_BATCH_ROWS * RUN_MAX_ROW_TOKENS / RUN_CPU_LOGIT_ROWS)

struct graph_recipe {
    const struct base *base;
    const struct lora *lora;
    struct ggml_tensor *values, *gradients; /* laid out as lora->values; gradients are added to */
    int n_rows, n_tokens;                   /* of each row */
    int n_scored, n_logit_rows;             /* in all, and at once */
    bool only_forward, checkpointing;
    bool has_outer_product; /* the device runs OUT_PROD well */
};

struct row_graph {
    struct ggml_cgraph *graph;
    /* Inputs. Those after `mask` have an entry for each scored token. */
    struct ggml_tensor *embeddings, *positions, *negated_positions, *mask;
    struct ggml_tensor *scored;  /* its index among all the tokens */
    struct ggml_tensor *targets; /* its target's index among the logits of its chunk */
    struct ggml_tensor *weights, *minus_ones;
    /* In chunks of n_logit_rows: each target's probability, or going only forward, the likeliest
     * token. Inputs that such a graph does not use get no memory. */
    struct ggml_tensor *outputs[GRAPH_MAX_CHUNKS];
};

/* The most tensors that a graph of this model has. */
size_t graph_capacity(const struct base *base);
struct row_graph graph_build(struct ggml_context *context, const struct graph_recipe *recipe);
