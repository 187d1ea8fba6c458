/* Load settings as libllama's parameters: the worker and the dry run must agree on these. */
#pragma once

#include "lib/plan/settings.h"

#include <llama.h>

/* `model` points into the arrays below, so this must not move until the model is freed. */
struct engine_params {
    struct llama_model_params model;
    struct llama_context_params contexts[MAX_SLOT_POOLS]; /* one for each pool of slots */

    ggml_backend_dev_t devices[MAX_GPUS + 1];
    float split[128]; /* libllama reads llama_max_devices() of them */
    struct llama_model_tensor_buft_override overrides[2];
    char expert_pattern[4096];
};

/* Needs engine_start(). A GPU that the engine does not see is ERR_NOT_FOUND. */
int engine_params_fill(struct engine_params *params, const struct load_settings *settings,
                       struct err *err);
