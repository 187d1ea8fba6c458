#include "lib/engine/params.h"

#include "lib/common/buf.h"
#include "lib/engine/gpus.h"

static enum ggml_type cache_type(enum kv_type type)
{
    static const enum ggml_type types[N_KV_TYPES] = {
        [KV_F16] = GGML_TYPE_F16, [KV_Q8_0] = GGML_TYPE_Q8_0, [KV_Q4_0] = GGML_TYPE_Q4_0};
    return types[type];
}

static struct llama_context_params context_params(const struct load_settings *settings,
                                                  const struct slot_pool *pool, bool separate)
{
    struct llama_context_params context = llama_context_default_params();
    context.n_ctx = (uint32_t)pool->n_cells;
    /* The worker cuts its own batches, so that it can look at its queue between any two. */
    context.n_batch = context.n_ubatch = (uint32_t)MAX(settings->micro_batch, pool->n_slots);
    context.n_seq_max = (uint32_t)pool->n_slots;
    context.n_threads = context.n_threads_batch = settings->threads;
    context.type_k = context.type_v = cache_type(settings->kv_type);
    /* AUTO would turn it off on seeing that our own back end takes the op. */
    context.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_ENABLED;
    context.kv_unified = !separate;
    context.swa_full = true; /* any prefix can be reused only if no cell is ever dropped */
    context.embeddings = settings->embedding;
    context.offload_kqv = context.op_offload = settings->n_gpus > 0;
    context.no_perf = true;
    return context;
}

static void keep_experts_on_cpu(struct engine_params *params, int n_layers)
{
    struct buf pattern = {0};
    for (int layer = 0; layer < n_layers; layer++)
        buf_printf(&pattern, "%s%d", layer ? "|" : "blk\\.(", layer);
    buf_add_str(&pattern, ")\\.ffn_(up|down|gate|gate_up)_(ch|)exps");
    STR_COPY(params->expert_pattern, buf_str(&pattern));
    buf_release(&pattern);
    params->overrides[0].pattern = params->expert_pattern;
    params->overrides[0].buft = ggml_backend_cpu_buffer_type();
    params->model.tensor_buft_overrides = params->overrides;
}

int engine_params_fill(struct engine_params *params, const struct load_settings *settings,
                       struct err *err)
{
    *params = (struct engine_params){.model = llama_model_default_params()};
    struct cache_layout layout = load_settings_layout(settings);
    for (int i = 0; i < layout.n_pools; i++)
        params->contexts[i] = context_params(settings, &layout.pools[i], layout.separate);
    for (int i = 0; i < settings->n_gpus; i++) {
        params->devices[i] = engine_find_gpu(settings->gpus[i], err);
        if (!params->devices[i])
            return -1;
        params->split[i] = (float)settings->split[i];
    }
    /* Repacked copies of weights are in no plan, and out of our kernels' reach. */
    params->model.use_extra_bufts = false;
    /* A mapping would keep offloaded layers resident on the host too. */
    params->model.use_mmap = settings->n_gpus == 0;
    params->model.devices = params->devices;
    params->model.tensor_split = params->split;
    params->model.n_gpu_layers = settings->n_gpus ? settings->gpu_layers : 0;
    if (settings->n_gpus && settings->cpu_expert_layers > 0)
        keep_experts_on_cpu(params, settings->cpu_expert_layers);
    return 0;
}
