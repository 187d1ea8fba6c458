/* A model under vLLM, which reads its safetensors, keeps one paged cache for all sequences, and
 * gives each of its GPUs an equal part. Nothing of it can move to the CPU. Pure. */
#pragma once

#include "lib/plan/plan.h"

/* vLLM sets room aside at its start for so many adapters in one step, of up to this rank. */
#define VLLM_ADAPTERS_AT_ONCE 2
#define VLLM_MAX_ADAPTER_RANK 64

/* The shape of the same model with weights of 16 bits, or with `fp8` of 8 in its layers. */
struct model_shape vllm_shape(const struct model_shape *shape, int64_t n_parameters, bool fp8);

/* Each layer is split over `tensor` GPUs, and the layers over `pipeline` such groups. */
struct vllm_split {
    int tensor, pipeline;
};

struct vllm_split vllm_split_over(const struct model_shape *shape, int n_gpus);
/* The cache on each GPU, or on the CPU. */
int64_t vllm_cache_bytes(const struct model_shape *shape, const struct load_settings *settings);
/* What plan_memory() gives for a shape from vllm_shape(). */
struct plan vllm_plan_memory(const struct model_shape *shape, const struct load_settings *settings);
