#include "webgui/fleet/tenant.h"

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

static bool is_meant_for_a_gpu(const struct tenant *tenant)
{
    return !tenant->gpus.cpu_only && (tenant->gpus.count > 0 || tenant->n_offered_gpus > 0);
}

int tenant_check_gpus(const struct tenant *tenant, const struct plan_budget *room, struct err *err)
{
    struct plan_budget chosen;
    const char *missing = narrow(room, tenant->gpus.ids, tenant->gpus.count, &chosen);
    if (missing)
        return fail_as(err, ERR_MODEL_FAILED, "its GPU %s is missing", missing);
    if (tenant->needs_gpu && !is_meant_for_a_gpu(tenant) && !tenant->gpus.cpu_only)
        return fail_as(err, ERR_MODEL_FAILED, "the GPU that it ran on is missing");
    return 0;
}

static int fit_freely(const struct tenant *tenant, const struct plan_budget *room, struct fit *out)
{
    struct plan_budget offered = *room;
    offered.n_gpus = MIN(room->n_gpus, tenant->n_offered_gpus);
    if (tenant->gpus.cpu_only || tenant->gpus.count > 0)
        narrow(room, tenant->gpus.ids, tenant->gpus.count, &out->budget);
    else
        out->budget = plan_choose_gpus(&tenant->shape, &tenant->goal, &offered);
    return plan_fit(&tenant->shape, &tenant->goal, &out->budget, &out->plan, &out->why);
}

/* A lack of memory may take a context that was asked for below itself, though a plan may not. */
static struct plan_goal goal_after_oom(const struct tenant *tenant)
{
    return (struct plan_goal){.completion = tenant->goal.completion,
                              .chat = tenant->goal.chat,
                              .embedding = tenant->goal.embedding,
                              .min_context = tenant->goal.min_context};
}

int tenant_fit(const struct tenant *tenant, const struct plan_budget *room, struct fit *out)
{
    const struct load_settings *most = &tenant->ceiling.settings;
    if (!tenant->ceiling.set || narrow(room, most->gpus, most->n_gpus, &out->budget))
        return fit_freely(tenant, room, out);

    struct plan_goal goal = goal_after_oom(tenant);
    struct load_settings settings = *most;
    struct plan_note cost;
    do
        out->plan = plan_memory(&tenant->shape, &settings);
    while (plan_shortfall(&out->plan, &out->budget) > 0 &&
           plan_step_down(&tenant->shape, &goal, &settings, &cost));
    return plan_check(&out->plan, &out->budget, &out->why);
}

bool tenant_gives_up_nothing(const struct tenant *tenant, const struct load_settings *settings,
                             const struct load_settings *against)
{
    struct plan_note notes[PLAN_MAX_NOTES];
    return plan_compare(&tenant->shape, against, settings, notes) == 0;
}

bool tenant_does_better_in(const struct tenant *tenant, struct plan_budget room, int margin_percent)
{
    room.host_bytes -= room.host_bytes / 100 * margin_percent;
    for (int g = 0; g < room.n_gpus; g++)
        room.gpus[g].bytes -= room.gpus[g].bytes / 100 * margin_percent;

    struct fit trial = {0};
    const struct load_settings *now = &tenant->plan.settings, *then = &trial.plan.settings;
    if (tenant_check_gpus(tenant, &room, &trial.why) < 0 || fit_freely(tenant, &room, &trial) < 0 ||
        !tenant_gives_up_nothing(tenant, then, now))
        return false;
    return !tenant_gives_up_nothing(tenant, now, then) ||
           (tenant->ceiling.set && then->host_cache_bytes > now->host_cache_bytes);
}

size_t tenant_costs(const struct tenant *tenant, const struct plan *plan,
                    struct plan_note notes[PLAN_MAX_NOTES])
{
    const struct load_settings *settings = &plan->settings;
    struct plan_budget ample = {.cores = settings->threads,
                                .host_bytes = 1024 * GIB,
                                .n_gpus = is_meant_for_a_gpu(tenant),
                                .gpus[0].bytes = 1024 * GIB};
    struct load_settings wanted = plan_wanted(&tenant->shape, &tenant->goal, &ample);
    return plan_compare(&tenant->shape, &wanted, settings, notes);
}

bool tenant_step_down(const struct tenant *tenant, bool on_gpu, struct load_settings *lower)
{
    struct plan_goal goal = goal_after_oom(tenant);
    struct plan_note cost;
    *lower = tenant->plan.settings;
    while (plan_step_down(&tenant->shape, &goal, lower, &cost)) {
        struct plan plan = plan_memory(&tenant->shape, lower);
        bool saves_gpu = plan.gpu_bytes < tenant->plan.gpu_bytes;
        bool saves_host = plan.host.total < tenant->plan.host.total;
        if (saves_gpu || (saves_host && !(on_gpu && lower->n_gpus > 0)))
            return true;
    }
    return false;
}
