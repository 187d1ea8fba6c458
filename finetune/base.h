/* The frozen model: its GGUF's tensors, on the device that computes. */
#pragma once

#include "lib/adapter/adapter_file.h"
#include "lib/card/architecture.h"

#include <ggml-backend.h>
#include <gguf.h>

/* The matrices of a layer. The adapter changes each. */
enum projection {
    PROJECT_QUERY,
    PROJECT_KEY,
    PROJECT_VALUE,
    PROJECT_OUTPUT,
    PROJECT_GATE,
    PROJECT_UP,
    PROJECT_DOWN,
    N_PROJECTIONS
};

/* Gradients pass through `transposed`, so that going backward is a product like going forward. */
struct frozen {
    struct ggml_tensor *weights;    /* [in, out] */
    struct ggml_tensor *transposed; /* [out, in] */
    struct ggml_tensor *bias;       /* or NULL */
};

struct base_layer {
    struct frozen projections[N_PROJECTIONS];
    struct ggml_tensor *attention_norm, *feed_forward_norm;
    struct ggml_tensor *query_norm, *key_norm; /* or NULL */
};

struct base_rope {
    int n_dims, mode, original_context;
    float base, scale, yarn_mix, magnitude;
    struct ggml_tensor *divisors; /* or NULL */
};

/* One file of a model that may be split. */
struct base_part {
    struct gguf_context *gguf;
    struct ggml_context *tensors;
    ggml_backend_buffer_t buffer;
    char *map;
    size_t map_bytes;
};

struct base {
    const struct architecture *architecture;
    char digest[ADAPTER_DIGEST_SIZE];
    int n_layers, n_embedding, n_heads, n_kv_heads, head_size, n_vocab;
    float epsilon;
    /* Factors of embeddings, attention's scores, what a block adds to the stream, and logits. */
    float embedding_scale, score_scale, residual_scale, logit_scale;
    struct base_rope rope;
    struct base_layer *layers;
    struct ggml_tensor *embeddings, *output_norm;
    struct frozen output;

    const char *embedding_rows; /* in host memory */
    struct base_part *parts;
    size_t n_parts;
    struct ggml_context *transposes;
    ggml_backend_buffer_t transposes_buffer;
};

/* `gpu` is NULL for the CPU. Release the base after a failure too. */
int base_load(struct base *base, const char *path, ggml_backend_t gpu, struct err *err);
void base_release(struct base *base);

/* Writes the token's n_embedding floats. */
void base_embed(const struct base *base, int32_t token, float *out);

/* Gives every tensor of the context memory on the device. ERR_OUT_OF_MEMORY names `what`. */
ggml_backend_buffer_t base_allocate(struct ggml_context *tensors, ggml_backend_t gpu,
                                    const char *what, struct err *err);
/* What a back end offers under that name, or NULL. */
void *base_function_of(ggml_backend_t backend, const char *name);
void base_set_threads(ggml_backend_t backend, int threads);
/* A context for so many tensors, whose data is allocated apart. */
struct ggml_context *base_new_context(size_t n_tensors);
