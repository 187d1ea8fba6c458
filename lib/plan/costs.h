/* What each part of a loaded model takes, in bytes. For lib/plan alone. */
#pragma once

#include "lib/plan/plan.h"

/* A model's costs under some settings, before its layers are given to devices. */
struct plan_costs {
    int64_t layer_weights; /* of one layer, without its experts */
    int64_t layer_experts;
    int64_t layer_adapters; /* on a GPU */
    int64_t layer_cache;
    int64_t output_weights; /* the final norm and the output matrix, on a GPU */
    int64_t host_weights;   /* what stays on the host whatever is offloaded */
    int64_t activations;    /* of one micro-batch, on each device that has a layer */
    int64_t mask;           /* attention's, likewise */
    int64_t gpu_logits;     /* reserved on the GPU that has the output */
    int64_t host_logits;    /* one copy of the rows that a step may ask for */
    int64_t host_scratch;   /* the CPU kernels' converted inputs */
    int64_t host_process, gpu_process;
};

struct plan_costs plan_costs(const struct model_shape *shape, const struct load_settings *settings);
/* The KV cache's bytes for one token, over all layers. */
int64_t plan_token_bytes(const struct model_shape *shape, enum kv_type type);

/* An adapter of the usual rank on every matrix of every layer. */
int64_t plan_adapter_bytes(const struct model_shape *shape);

/* What GPU `index` needs for `count` layers from `first` on; layer n_layers is the output. */
struct device_plan plan_gpu(const struct model_shape *shape, const struct load_settings *settings,
                            const struct plan_costs *costs, int index, int first, int count);
/* Adds to counts[i] how many of the offloaded layers the settings' split gives to GPU i. */
void plan_count_layers(const struct load_settings *settings, int n_offloaded, int *counts);
