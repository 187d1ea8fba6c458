#include "lib/plan/range.h"

#include "lib/plan/costs.h"

#define TYPISTS 8
#define LEAST_COMPLETION_TOKENS 512
#define DRAFT_OUTPUTS 16       /* a draft of 15 tokens, and the token before it */
#define OUTPUTS_PER_SEQUENCE 4 /* what drafts average when everyone types at once */
#define MOST_DRAFT_OUTPUTS 48  /* a larger crowd leaves no time for more */
#define GROWN_ADAPTERS 4
#define LEAST_MICRO_BATCH 32
#define MAX_HOST_CACHE_BYTES (4 * GIB)

static int within_training(const struct model_shape *shape, int context)
{
    int trained = shape->trained_context > 0 ? shape->trained_context : PLAN_MAX_CONTEXT;
    return MIN(context, MIN(trained, PLAN_MAX_CONTEXT));
}

/* A CPU reads a few hundred tokens a second, so a longer chat would hardly be usable there. */
static int wanted_context(const struct model_shape *shape, const struct plan_goal *goal, bool gpu)
{
    int usual = goal->chat && gpu ? 32768 : goal->chat || goal->completion ? 8192 : 2048;
    return within_training(shape, goal->context ? goal->context : MAX(usual, goal->min_context));
}

static int least_context(const struct model_shape *shape, const struct plan_goal *goal)
{
    int usual = goal->chat ? 2048 : goal->completion ? 1024 : 512;
    return within_training(shape, goal->min_context ? goal->min_context
                                  : goal->context   ? goal->context
                                                    : usual);
}

int plan_cache_tokens(const struct model_shape *shape, int context, int parallel)
{
    if (shape->is_encoder)
        return context;
    return context + MIN(parallel - 1, TYPISTS) * MIN(context, SEQUENCE_TOKENS);
}

int plan_least_cache_tokens(const struct model_shape *shape, const struct plan_goal *goal,
                            int context)
{
    bool shared = goal->completion && goal->chat && !shape->is_encoder;
    return context + (shared ? MIN(context, LEAST_COMPLETION_TOKENS) : 0);
}

void plan_derive(const struct model_shape *shape, struct load_settings *settings)
{
    /* Every token of an encoder's input attends to every other, so it cannot be read in parts. */
    if (shape->is_encoder)
        settings->micro_batch = settings->cache_tokens = settings->context;
    if (settings->separate)
        settings->cache_tokens = load_settings_layout(settings).n_cells;
    bool has_adapters = settings->n_gpus && !settings->embedding && !shape->under_llama_server &&
                        !shape->under_vllm;
    settings->adapter_bytes =
        has_adapters ? plan_adapter_bytes(shape) * (settings->separate ? GROWN_ADAPTERS : 1) : 0;
    int for_drafts = CLAMP(settings->parallel * OUTPUTS_PER_SEQUENCE, DRAFT_OUTPUTS,
                           settings->parallel + MOST_DRAFT_OUTPUTS);
    settings->max_outputs =
        settings->embedding ? settings->micro_batch : MIN(for_drafts, settings->micro_batch);
}

int64_t plan_wanted_host_cache(const struct model_shape *shape,
                               const struct load_settings *settings, int64_t host_bytes)
{
    struct plan rest = plan_memory(shape, settings);
    int64_t bytes = settings->cache_tokens * plan_token_bytes(shape, KV_F16);
    int64_t most = MIN((rest.host.total + rest.gpu_bytes) / 4, host_bytes / 10);
    return !load_settings_swap(settings) || shape->under_vllm
               ? 0
               : CLAMP(MIN(bytes, most), 0, MAX_HOST_CACHE_BYTES) / MIB * MIB;
}

struct load_settings plan_wanted(const struct model_shape *shape, const struct plan_goal *goal,
                                 const struct plan_budget *budget)
{
    bool gpu = budget->n_gpus > 0, generates = goal->completion || goal->chat;
    struct load_settings settings = {
        .context = wanted_context(shape, goal, gpu),
        .parallel = TYPISTS + (goal->completion && goal->chat ? CHATS_BESIDE_TYPISTS : 0),
        .micro_batch = gpu ? 512 : 256,
        .kv_type = KV_F16,
        .threads = MAX(budget->cores, 1),
        .embedding = shape->is_encoder || (goal->embedding && !generates),
        .n_gpus = budget->n_gpus,
        .gpu_layers = gpu ? shape->n_layers + 1 : 0,
    };
    settings.cache_tokens = plan_cache_tokens(shape, settings.context, settings.parallel);
    for (int i = 0; i < budget->n_gpus; i++) {
        STR_COPY(settings.gpus[i], budget->gpus[i].id);
        settings.split[i] = (double)MAX(budget->gpus[i].bytes / MIB, 1);
    }
    plan_derive(shape, &settings);
    settings.host_cache_bytes = plan_wanted_host_cache(shape, &settings, budget->host_bytes);
    return settings;
}

struct load_settings plan_least(const struct model_shape *shape, const struct plan_goal *goal,
                                const struct load_settings *from)
{
    /* A quantized cache stores blocks of 32 values, which must not straddle heads. */
    bool quantizable = !shape->is_encoder && !shape->under_vllm && shape->head_size % 32 == 0;
    struct load_settings least = *from;
    least.context = MIN(from->context, least_context(shape, goal));
    least.cache_tokens =
        MIN(from->cache_tokens, plan_least_cache_tokens(shape, goal, least.context));
    least.parallel = MIN(from->parallel, goal->completion && goal->chat ? 2 : 1);
    least.micro_batch = MIN(from->micro_batch, LEAST_MICRO_BATCH);
    least.kv_type = quantizable ? KV_Q4_0 : from->kv_type;
    least.host_cache_bytes = 0;
    plan_derive(shape, &least);
    return least;
}
