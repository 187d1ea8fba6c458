#include "webgui/fleet/claim.h"

#include <strings.h>

const struct device_plan *plan_on_device(const struct plan *plan, const char *id)
{
    if (str_eq(id, CPU_DEVICE_ID))
        return &plan->host;
    for (int i = 0; i < plan->settings.n_gpus; i++)
        if (strcasecmp(plan->settings.gpus[i], id) == 0)
            return &plan->gpus[i];
    return NULL;
}

void budget_subtract(struct plan_budget *budget, const struct plan *plan)
{
    budget->host_bytes = MAX(0, budget->host_bytes - plan->host.total);
    for (int g = 0; g < budget->n_gpus; g++) {
        const struct device_plan *held = plan_on_device(plan, budget->gpus[g].id);
        budget->gpus[g].bytes = MAX(0, budget->gpus[g].bytes - (held ? held->total : 0));
    }
}

static int find_gpu(const struct plan_budget *budget, const char *id)
{
    for (int g = 0; g < budget->n_gpus; g++)
        if (strcasecmp(budget->gpus[g].id, id) == 0)
            return g;
    return -1;
}

int64_t budget_on_device(const struct plan_budget *budget, const char *id)
{
    int g = find_gpu(budget, id);
    return g >= 0 ? budget->gpus[g].bytes : str_eq(id, CPU_DEVICE_ID) ? budget->host_bytes : 0;
}

/* Narrows `room` to these GPUs, in their order. Returns the id of one that is missing, or NULL. */
static const char *narrow(const struct plan_budget *room, const char (*ids)[64], int count,
                          struct plan_budget *out)
{
    *out = *room;
    out->n_gpus = count;
    for (int i = 0; i < count; i++) {
        int found = find_gpu(room, ids[i]);
        if (found < 0)
            return ids[i];
        out->gpus[i] = room->gpus[found];
    }
    return NULL;
}

static bool is_meant_for_a_gpu(const struct claim *claim)
{
    return !claim->gpus.cpu_only && (claim->gpus.count > 0 || claim->n_offered_gpus > 0);
}

int claim_check_gpus(const struct claim *claim, const struct plan_budget *room, struct err *err)
{
    struct plan_budget chosen;
    const char *missing = narrow(room, claim->gpus.ids, claim->gpus.count, &chosen);
    if (missing)
        return fail_as(err, ERR_MODEL_FAILED, "its GPU %s is missing", missing);
    if (claim->needs_gpu && !is_meant_for_a_gpu(claim) && !claim->gpus.cpu_only)
        return fail_as(err, ERR_MODEL_FAILED, "the GPU that it ran on is missing");
    return 0;
}

static int fit_freely(const struct claim *claim, const struct plan_budget *room, struct fit *out)
{
    struct plan_budget offered = *room;
    offered.n_gpus = MIN(room->n_gpus, claim->n_offered_gpus);
    if (claim->gpus.cpu_only || claim->gpus.count > 0)
        narrow(room, claim->gpus.ids, claim->gpus.count, &out->budget);
    else
        out->budget = plan_choose_gpus(&claim->shape, &claim->goal, &offered);
    return plan_fit(&claim->shape, &claim->goal, &out->budget, &out->plan, &out->why);
}

/* A lack of memory may take a context that was asked for below itself, though a plan may not. */
static struct plan_goal goal_after_oom(const struct claim *claim)
{
    return (struct plan_goal){.completion = claim->goal.completion,
                              .chat = claim->goal.chat,
                              .embedding = claim->goal.embedding,
                              .min_context = claim->goal.min_context};
}

int claim_fit(const struct claim *claim, const struct plan_budget *room, struct fit *out)
{
    const struct load_settings *most = &claim->ceiling.settings;
    if (!claim->ceiling.set || narrow(room, most->gpus, most->n_gpus, &out->budget))
        return fit_freely(claim, room, out);

    struct plan_goal goal = goal_after_oom(claim);
    struct load_settings settings = *most;
    struct plan_note cost;
    do
        out->plan = plan_memory(&claim->shape, &settings);
    while (plan_shortfall(&out->plan, &out->budget) > 0 &&
           plan_step_down(&claim->shape, &goal, &settings, &cost));
    return plan_check(&out->plan, &out->budget, &out->why);
}

bool claim_gives_up_nothing(const struct claim *claim, const struct load_settings *settings,
                            const struct load_settings *against)
{
    struct plan_note notes[PLAN_MAX_NOTES];
    struct load_settings fair = *against;
    fair.host_cache_bytes = load_settings_swap(settings) ? fair.host_cache_bytes : 0;
    return plan_compare(&claim->shape, &fair, settings, notes) == 0;
}

bool claim_does_better_with(const struct claim *claim, const struct load_settings *then)
{
    const struct load_settings *now = &claim->plan.settings;
    return claim_gives_up_nothing(claim, then, now) &&
           (!claim_gives_up_nothing(claim, now, then) ||
            (claim->ceiling.set && then->host_cache_bytes > now->host_cache_bytes));
}

/* What it asks for before it grows into anything. */
static struct load_settings usual_settings(const struct claim *claim, int threads, bool on_gpu)
{
    struct plan_budget ample = {
        .cores = threads, .host_bytes = 1024 * GIB, .n_gpus = on_gpu, .gpus[0].bytes = 1024 * GIB};
    return plan_wanted(&claim->shape, &claim->goal, &ample);
}

bool claim_has_grown(const struct claim *claim, const struct plan *plan, struct plan *usual)
{
    const struct load_settings *now = &plan->settings;
    struct load_settings less = usual_settings(claim, now->threads, now->n_gpus > 0);
    less.host_cache_bytes = MIN(less.host_cache_bytes, now->host_cache_bytes);
    less.n_gpus = now->n_gpus;
    less.gpu_layers = now->gpu_layers;
    less.cpu_expert_layers = now->cpu_expert_layers;
    memcpy(less.gpus, now->gpus, sizeof less.gpus);
    memcpy(less.split, now->split, sizeof less.split);
    bool grown = now->parallel > less.parallel && claim_gives_up_nothing(claim, now, &less);
    *usual = grown ? plan_memory(&claim->shape, &less) : *plan;
    return grown;
}

size_t claim_costs(const struct claim *claim, const struct plan *plan,
                   struct plan_note notes[PLAN_MAX_NOTES])
{
    struct load_settings usual =
        usual_settings(claim, plan->settings.threads, is_meant_for_a_gpu(claim));
    return plan_compare(&claim->shape, &usual, &plan->settings, notes);
}

bool claim_step_down(const struct claim *claim, bool on_gpu, struct load_settings *lower)
{
    struct plan_goal goal = goal_after_oom(claim);
    struct plan_note cost;
    struct plan usual;
    bool has_grown = claim_has_grown(claim, &claim->plan, &usual);
    *lower = usual.settings;
    if (has_grown)
        return true;
    while (plan_step_down(&claim->shape, &goal, lower, &cost)) {
        struct plan plan = plan_memory(&claim->shape, lower);
        bool saves_gpu = plan.gpu_bytes < claim->plan.gpu_bytes;
        bool saves_host = plan.host.total < claim->plan.host.total;
        if (saves_gpu || (saves_host && !(on_gpu && lower->n_gpus > 0)))
            return true;
    }
    return false;
}
