/* Stepping down after a lack of memory, and saying what was given up. */
#include "lib/plan/costs.h"
#include "lib/plan/range.h"

#include <stdio.h>

struct change {
    const struct model_shape *shape;
    const struct plan_goal *goal;
    const struct load_settings *from, *least;
};

/* `lower` returns false where it has nothing left to give, and `describe` where nothing was. */
struct rung {
    bool (*lower)(const struct change *change, struct load_settings *to);
    bool (*describe)(const struct change *change, const struct load_settings *to,
                     struct plan_note *note);
};

#define SAY(note, ...) (snprintf((note)->text, sizeof((note)->text), __VA_ARGS__), true)

static bool lower_growth(const struct change *change, struct load_settings *to)
{
    struct plan_budget devices = {.n_gpus = to->n_gpus};
    struct load_settings wanted = plan_wanted(change->shape, change->goal, &devices);
    to->parallel = MIN(to->parallel, wanted.parallel);
    to->cache_tokens = MIN(to->cache_tokens, MAX(wanted.cache_tokens, to->context));
    to->micro_batch = MIN(to->micro_batch, wanted.micro_batch);
    to->separate = false;
    to->short_slots = to->short_context = 0;
    to->host_cache_bytes = load_settings_swap(to) ? to->host_cache_bytes : 0;
    return to->parallel < change->from->parallel;
}

static bool lower_host_cache(const struct change *change, struct load_settings *to)
{
    to->host_cache_bytes = 0;
    return change->from->host_cache_bytes > 0;
}

static bool describe_host_cache(const struct change *change, const struct load_settings *to,
                                struct plan_note *note)
{
    return change->from->host_cache_bytes > 0 && to->host_cache_bytes == 0 &&
           SAY(note, "No host cache: a file or chat that has lost its slot is read again.");
}

static bool lower_micro_batch(const struct change *change, struct load_settings *to)
{
    to->micro_batch = MAX(to->micro_batch / 4, change->least->micro_batch);
    return to->micro_batch < change->from->micro_batch && !change->shape->is_encoder;
}

static bool describe_micro_batch(const struct change *change, const struct load_settings *to,
                                 struct plan_note *note)
{
    return to->micro_batch < change->from->micro_batch && !change->shape->is_encoder &&
           SAY(note, "A micro-batch of %d tokens instead of %d: long prompts are read more slowly.",
               to->micro_batch, change->from->micro_batch);
}

static bool lower_parallel(const struct change *change, struct load_settings *to)
{
    int least_cells = plan_least_cache_tokens(change->shape, change->goal, to->context);
    to->parallel = to->parallel > 4 ? 4 : change->least->parallel;
    bool last = to->parallel == change->least->parallel;
    int cells = last ? least_cells : plan_cache_tokens(change->shape, to->context, to->parallel);
    to->cache_tokens = MIN(to->cache_tokens, cells);
    /* An encoder's sequences share one micro-batch, so fewer of them save nothing. */
    return !change->shape->is_encoder &&
           (to->parallel < change->from->parallel || to->cache_tokens < change->from->cache_tokens);
}

static bool describe_parallel(const struct change *change, const struct load_settings *to,
                              struct plan_note *note)
{
    const struct load_settings *from = change->from;
    if (to->parallel < from->parallel)
        return SAY(note, "%d request%s at once instead of %d: the others wait their turn.",
                   to->parallel, to->parallel == 1 ? "" : "s", from->parallel);
    return to->context == from->context && to->cache_tokens < from->cache_tokens &&
           SAY(note,
               "A cache of %d tokens instead of %d: long requests wait for each other, and "
               "fewer files stay cached.",
               to->cache_tokens, from->cache_tokens);
}

static bool lower_kv_type(const struct change *change, struct load_settings *to)
{
    to->kv_type = MIN(to->kv_type + 1, change->least->kv_type);
    return to->kv_type > change->from->kv_type;
}

static bool describe_kv_type(const struct change *change, const struct load_settings *to,
                             struct plan_note *note)
{
    return to->kv_type > change->from->kv_type &&
           SAY(note, "A KV cache in %s instead of %s: answers are %s less exact.",
               kv_type_name(to->kv_type), kv_type_name(change->from->kv_type),
               to->kv_type == KV_Q8_0 ? "slightly" : "noticeably");
}

static bool lower_context(const struct change *change, struct load_settings *to)
{
    to->context = MAX(to->context / 2, change->least->context);
    to->cache_tokens =
        MIN(to->cache_tokens, plan_least_cache_tokens(change->shape, change->goal, to->context));
    return to->context < change->from->context;
}

static bool describe_context(const struct change *change, const struct load_settings *to,
                             struct plan_note *note)
{
    return to->context < change->from->context &&
           SAY(note,
               "A context of %d tokens instead of %d: completions see less of a file, and longer "
               "requests are refused.",
               to->context, change->from->context);
}

static int quarter_of_layers(const struct change *change)
{
    return change->shape->n_layers / 4 + 1;
}

static bool lower_experts(const struct change *change, struct load_settings *to)
{
    to->cpu_expert_layers =
        MIN(to->cpu_expert_layers + quarter_of_layers(change), change->shape->n_layers);
    return to->n_gpus && change->shape->expert_bytes &&
           to->cpu_expert_layers > change->from->cpu_expert_layers;
}

static bool describe_experts(const struct change *change, const struct load_settings *to,
                             struct plan_note *note)
{
    return to->n_gpus && to->cpu_expert_layers > change->from->cpu_expert_layers &&
           SAY(note, "The experts of %d of %d layers run on the CPU: answers come more slowly.",
               to->cpu_expert_layers, change->shape->n_layers);
}

/* Takes each layer from the first GPU that has the most, so that none gains a layer or the output.
 */
static bool lower_gpu_layers(const struct change *change, struct load_settings *to)
{
    if (!to->n_gpus || change->shape->under_vllm)
        return false;
    int counts[MAX_GPUS] = {0};
    to->gpu_layers = MIN(to->gpu_layers, change->shape->n_layers + 1);
    plan_count_layers(to, to->gpu_layers, counts);
    for (int left = quarter_of_layers(change); left > 0 && to->gpu_layers > 0; left--) {
        int fullest = 0;
        for (int i = 1; i < to->n_gpus; i++)
            fullest = counts[i] > counts[fullest] ? i : fullest;
        counts[fullest]--;
        to->gpu_layers--;
    }
    for (int i = 0; i < to->n_gpus; i++)
        to->split[i] = counts[i];
    if (!to->gpu_layers)
        to->n_gpus = to->cpu_expert_layers = 0;
    return true;
}

static bool describe_gpu_layers(const struct change *change, const struct load_settings *to,
                                struct plan_note *note)
{
    if (change->from->n_gpus && !to->n_gpus)
        return SAY(note, "No room on a GPU, so it runs on the CPU: answers come far more slowly.");
    return to->n_gpus && to->gpu_layers < change->from->gpu_layers &&
           SAY(note, "%d of %d layers run on the CPU: answers come much more slowly.",
               change->shape->n_layers + 1 - to->gpu_layers, change->shape->n_layers);
}

static const struct rung ladder[] = {
    {lower_growth, describe_parallel},         {lower_host_cache, describe_host_cache},
    {lower_micro_batch, describe_micro_batch}, {lower_parallel, describe_parallel},
    {lower_kv_type, describe_kv_type},         {lower_context, describe_context},
    {lower_experts, describe_experts},         {lower_gpu_layers, describe_gpu_layers},
};
_Static_assert(ARRAY_LEN(ladder) <= PLAN_MAX_NOTES, "each rung may need a note");

bool plan_step_down(const struct model_shape *shape, const struct plan_goal *goal,
                    struct load_settings *settings, struct plan_note *cost)
{
    struct load_settings least = plan_least(shape, goal, settings);
    struct change change = {shape, goal, settings, &least};
    for (size_t i = 0; i < ARRAY_LEN(ladder); i++) {
        struct load_settings lower = *settings;
        if (!ladder[i].lower(&change, &lower))
            continue;
        plan_derive(shape, &lower);
        ladder[i].describe(&change, &lower, cost);
        *settings = lower;
        return true;
    }
    return false;
}

size_t plan_compare(const struct model_shape *shape, const struct load_settings *wanted,
                    const struct load_settings *actual, struct plan_note notes[PLAN_MAX_NOTES])
{
    struct change change = {.shape = shape, .from = wanted};
    size_t count = 0;
    /* Growth is no part of what is wanted. */
    for (size_t i = 1; i < ARRAY_LEN(ladder); i++)
        count += ladder[i].describe(&change, actual, &notes[count]);
    return count;
}
