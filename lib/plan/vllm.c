/* docs/engines.md says which of these terms have been measured. */
#include "lib/plan/vllm.h"

#include "lib/plan/costs.h"

#define VALUE_BYTES INT64_C(2)
/* It keeps one block of the cache empty, and rounds each sequence up to whole blocks. */
#define SPARE_CACHE_TOKENS 256
/* It scores a prompt so many rows at a time, as logits and as two copies in F32. */
#define SCORED_ROWS 1024
#define LOGIT_BYTES 10

/* Its HTTP server and its scheduler are a Python process each, and so is each GPU's worker. */
#define SERVER_BYTES (3 * GIB)
#define GPU_WORKER_HOST_BYTES (2 * GIB)
/* The driver's context, the captured graphs, and the buffers by which GPUs talk. */
#define GPU_RUNTIME_BYTES (2 * GIB)

static int64_t embedding_values(const struct model_shape *shape)
{
    return (int64_t)shape->n_vocab * shape->n_embedding;
}

struct model_shape vllm_shape(const struct model_shape *shape, int64_t n_parameters, bool fp8)
{
    struct model_shape under = *shape;
    int64_t outer = MIN(embedding_values(shape) * (shape->tied_output ? 1 : 2), n_parameters);
    under.weight_bytes = outer * VALUE_BYTES + (n_parameters - outer) * (fp8 ? 1 : VALUE_BYTES);
    under.expert_bytes = 0;
    under.under_vllm = true;
    return under;
}

/* Where there are fewer heads of keys than GPUs, several GPUs hold the same one. */
static bool splits_layers(const struct model_shape *shape, int ways)
{
    int kv_heads = MAX(shape->n_kv_heads, 1);
    return shape->n_heads % ways == 0 && shape->n_feed_forward % ways == 0 &&
           (kv_heads % ways == 0 || ways % kv_heads == 0) && 64 % ways == 0;
}

/* Splitting each layer shortens a reply, which a pipeline does not, so it goes as far as it can. */
struct vllm_split vllm_split_over(const struct model_shape *shape, int n_gpus)
{
    int n_devices = MAX(n_gpus, 1), tensor = n_devices;
    while (n_devices % tensor != 0 || !splits_layers(shape, tensor))
        tensor--;
    return (struct vllm_split){tensor, n_devices / tensor};
}

/* What the fullest stage of the pipeline has, of something that all layers have alike. */
static int64_t of_one_stage(const struct model_shape *shape, struct vllm_split split, int64_t bytes)
{
    int n_layers = MAX(shape->n_layers, 1);
    return (bytes + n_layers - 1) / n_layers * ((n_layers + split.pipeline - 1) / split.pipeline);
}

int64_t vllm_cache_bytes(const struct model_shape *shape, const struct load_settings *settings)
{
    struct vllm_split split = vllm_split_over(shape, settings->n_gpus);
    int64_t tokens = MAX(settings->cache_tokens, settings->context) + SPARE_CACHE_TOKENS;
    int64_t bytes =
        tokens * plan_token_bytes(shape, KV_F16) + settings->parallel * shape->state_bytes;
    return of_one_stage(shape, split, bytes) / CLAMP(shape->n_kv_heads, 1, split.tensor);
}

struct plan vllm_plan_memory(const struct model_shape *shape, const struct load_settings *settings)
{
    struct vllm_split split = vllm_split_over(shape, settings->n_gpus);
    /* plan_adapter_bytes() is for rank 16 in F32, which is as much as rank 32 here. */
    int64_t adapters =
        plan_adapter_bytes(shape) * VLLM_ADAPTERS_AT_ONCE * VLLM_MAX_ADAPTER_RANK / 32;
    int64_t ends = split.pipeline > 1 ? embedding_values(shape) * VALUE_BYTES : 0;
    int64_t token_values = 3 * (int64_t)shape->n_feed_forward * MAX(shape->n_experts_used, 1) +
                           8 * (int64_t)shape->n_embedding;
    struct device_plan part = {
        .weights =
            (of_one_stage(shape, split, shape->weight_bytes + adapters) + ends) / split.tensor,
        .kv_cache = vllm_cache_bytes(shape, settings),
        .compute = 2 * settings->micro_batch * token_values * VALUE_BYTES,
        .logits = (int64_t)MIN(settings->micro_batch, SCORED_ROWS) * shape->n_vocab * LOGIT_BYTES,
        .process = settings->n_gpus ? GPU_RUNTIME_BYTES : SERVER_BYTES,
    };
    part.total = part.weights + part.kv_cache + part.compute + part.logits + part.process;
    struct plan plan = {*settings, .host = part, .gpu_bytes = settings->n_gpus * part.total};
    for (int i = 0; i < settings->n_gpus; i++)
        plan.gpus[i] = part;
    if (settings->n_gpus) {
        int64_t bytes = SERVER_BYTES + settings->n_gpus * GPU_WORKER_HOST_BYTES;
        plan.host = (struct device_plan){.process = bytes, .total = bytes};
    }
    return plan;
}
