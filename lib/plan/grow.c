/* What a model takes beyond the wanted settings, where memory is to spare. */
#include "lib/plan/range.h"

/* A completion's 2,048 tokens of its file and as many of other files, its frame and its reply. */
#define SHORT_SLOT_TOKENS 4608
#define TYPISTS_PER_CORE 8
#define VLLM_BATCH_FACTOR 4
#define GPU_SHARE 0.9
#define HOST_SHARE 0.5

struct size {
    int typists;
    int long_slots; /* 0 where all slots share the cells */
    int micro_batch;
};

/* Our CPU kernels visit only a sequence's own cells, so slots may as well share them. */
static const struct size cpu_sizes[] = {{16}, {32}, {64}};
/* A GPU's attention visits every cell of a stream, so each slot gets its own as soon as that fits.
 */
static const struct size gpu_sizes[] = {
    {16},          {16, 2, 512},  {24, 2, 512},   {32, 2, 1024},  {32, 4, 1024},
    {48, 4, 1024}, {64, 4, 2048}, {64, 10, 2048}, {96, 10, 2048}, {128, 16, 2048},
};

static struct load_settings at_size(const struct model_shape *shape, const struct plan_goal *goal,
                                    struct load_settings settings, struct size size)
{
    int n_long = goal->chat ? MAX(size.long_slots, CHATS_BESIDE_TYPISTS) : CHATS_BESIDE_TYPISTS;
    settings.parallel = size.typists + n_long;
    settings.micro_batch = MAX(settings.micro_batch, size.micro_batch);
    settings.separate = size.long_slots > 0 && !shape->under_vllm;
    if (shape->under_vllm) {
        /* Its sequences take only the pages that they fill, and its steps gain from being long. */
        int typed = MIN(SHORT_SLOT_TOKENS, settings.context);
        settings.cache_tokens =
            MAX(settings.cache_tokens, (size.typists * typed + n_long * settings.context) / 2);
        settings.micro_batch = MAX(settings.micro_batch, VLLM_BATCH_FACTOR * size.micro_batch);
    } else if (settings.separate) {
        settings.short_slots = size.typists;
        settings.short_context = MIN(SHORT_SLOT_TOKENS, settings.context);
    } else if (settings.n_gpus == 0) {
        settings.cache_tokens =
            settings.context + size.typists * MIN(settings.context, SEQUENCE_TOKENS);
    }
    plan_derive(shape, &settings);
    return settings;
}

static bool is_lowered(const struct model_shape *shape, const struct plan_goal *goal,
                       const struct plan_budget *budget, const struct load_settings *settings)
{
    struct load_settings wanted = plan_wanted(shape, goal, budget);
    struct plan_note notes[PLAN_MAX_NOTES];
    return plan_compare(shape, &wanted, settings, notes) > 0;
}

void plan_grow(const struct model_shape *shape, const struct plan_goal *goal,
               const struct plan_budget *budget, struct plan *plan)
{
    const struct load_settings from = plan->settings;
    if (from.embedding || shape->under_llama_server || is_lowered(shape, goal, budget, &from))
        return;
    struct plan_budget share = *budget;
    share.host_bytes = (int64_t)(HOST_SHARE * (double)budget->host_bytes);
    for (int i = 0; i < share.n_gpus; i++)
        share.gpus[i].bytes = (int64_t)(GPU_SHARE * (double)budget->gpus[i].bytes);

    const struct size *sizes = from.n_gpus ? gpu_sizes : cpu_sizes;
    size_t n_sizes = from.n_gpus ? ARRAY_LEN(gpu_sizes) : ARRAY_LEN(cpu_sizes);
    for (size_t i = 0; i < n_sizes; i++) {
        if (i > 0 && !from.n_gpus && sizes[i].typists > TYPISTS_PER_CORE * budget->cores)
            return;
        struct load_settings settings = at_size(shape, goal, from, sizes[i]);
        settings.host_cache_bytes = 0;
        settings.host_cache_bytes = plan_wanted_host_cache(shape, &settings, budget->host_bytes);
        struct plan grown = plan_memory(shape, &settings);
        if (plan_shortfall(&grown, &share) > 0)
            return;
        *plan = grown;
    }
}
