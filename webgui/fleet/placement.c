#include "webgui/fleet/placement.h"

#include <strings.h>

/* A model steps up only into settings that leave this share of the room unused, so that a small
 * swing in another program's use does not undo the step. */
#define STEP_UP_MARGIN_PERCENT 5

/* One call's picture, which each decision changes for those after it. */
struct round {
    const struct placement *in;
    struct decision *decisions;
    const struct plan *holds[MAX_TENANTS];
    uint64_t pinned, busy, loading, idle, leaving; /* every holder is in just one */
    int64_t wake_ms;
};

bool move_is_refusal(enum move move)
{
    return move == MOVE_REFUSE_SIZE || move == MOVE_REFUSE_PINNED || move == MOVE_REFUSE_GPU;
}

const struct device_plan *plan_on_device(const struct plan *plan, const char *id)
{
    if (str_eq(id, CPU_DEVICE_ID))
        return &plan->host;
    for (int i = 0; i < plan->settings.n_gpus; i++)
        if (strcasecmp(plan->settings.gpus[i], id) == 0)
            return &plan->gpus[i];
    return NULL;
}

static uint64_t holders(const struct round *round)
{
    return round->pinned | round->busy | round->loading | round->idle | round->leaving;
}

static void wake_at(struct round *round, int64_t when_ms)
{
    round->wake_ms = MIN(round->wake_ms, when_ms);
}

void budget_subtract(struct plan_budget *budget, const struct plan *plan)
{
    budget->host_bytes = MAX(0, budget->host_bytes - plan->host.total);
    for (int g = 0; g < budget->n_gpus; g++) {
        const struct device_plan *held = plan_on_device(plan, budget->gpus[g].id);
        budget->gpus[g].bytes = MAX(0, budget->gpus[g].bytes - (held ? held->total : 0));
    }
}

/* What is left of `budget` beside the tenants in `staying`. */
static struct plan_budget room_beside(const struct round *round, struct plan_budget budget,
                                      uint64_t staying)
{
    for (size_t i = 0; i < round->in->count; i++)
        if (staying & TENANT_BIT(i))
            budget_subtract(&budget, round->holds[i]);
    return budget;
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

static int check_gpus(const struct tenant *tenant, const struct plan_budget *room, struct err *err)
{
    struct plan_budget chosen;
    const char *missing = narrow(room, tenant->gpus.ids, tenant->gpus.count, &chosen);
    if (missing)
        return fail_as(err, ERR_MODEL_FAILED, "its GPU %s is missing", missing);
    if (tenant->needs_gpu && !is_meant_for_a_gpu(tenant) && !tenant->gpus.cpu_only)
        return fail_as(err, ERR_MODEL_FAILED, "the GPU that it ran on is missing");
    return 0;
}

static int fit_freely(const struct tenant *tenant, const struct plan_budget *room,
                      struct decision *out)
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

/* The plan for a tenant in `room`: no higher than its ceiling, on the same GPUs. */
static int fit(const struct tenant *tenant, const struct plan_budget *room, struct decision *out)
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

static int fit_beside(const struct round *round, size_t index, uint64_t staying,
                      struct decision *out)
{
    struct plan_budget room = room_beside(round, round->in->capacity->usable, staying);
    return fit(&round->in->tenants[index], &room, out);
}

static bool gives_up_nothing(const struct tenant *tenant, const struct load_settings *settings,
                             const struct load_settings *against)
{
    struct plan_note notes[PLAN_MAX_NOTES];
    return plan_compare(&tenant->shape, against, settings, notes) == 0;
}

static bool matches_beside(const struct round *round, size_t index, uint64_t staying,
                           const struct load_settings *target)
{
    struct decision trial;
    return fit_beside(round, index, staying, &trial) == 0 &&
           gives_up_nothing(&round->in->tenants[index], &trial.plan.settings, target);
}

static size_t least_recently_used(const struct round *round, uint64_t among)
{
    const struct tenant *tenants = round->in->tenants;
    size_t oldest = MAX_TENANTS;
    for (size_t i = 0; i < round->in->count; i++)
        if ((among & TENANT_BIT(i)) &&
            (oldest == MAX_TENANTS || tenants[i].last_used_ms < tenants[oldest].last_used_ms))
            oldest = i;
    return oldest;
}

/* Takes idle tenants, oldest first, until `target` is reached; then spares, newest first, each one
 * that turns out not to be needed. The caller knows that taking them all is enough. */
static uint64_t choose_victims(const struct round *round, size_t index,
                               const struct load_settings *target)
{
    uint64_t staying = holders(round) & ~round->leaving;
    size_t taken[MAX_TENANTS], n_taken = 0;
    while ((staying & round->idle) && !matches_beside(round, index, staying, target)) {
        taken[n_taken] = least_recently_used(round, staying & round->idle);
        staying &= ~TENANT_BIT(taken[n_taken++]);
    }
    while (n_taken--)
        if (matches_beside(round, index, staying | TENANT_BIT(taken[n_taken]), target))
            staying |= TENANT_BIT(taken[n_taken]);
    return round->idle & ~staying;
}

static void make_leave(struct round *round, size_t index, enum move move, uint64_t others)
{
    round->decisions[index].move = move;
    round->decisions[index].others = others;
    round->idle &= ~TENANT_BIT(index);
    round->leaving |= TENANT_BIT(index);
}

/* Loads the tenant at `target`, or clears the way. Either way the memory is now its own. */
static void claim_room(struct round *round, size_t index, struct load_settings target)
{
    const struct tenant *tenant = &round->in->tenants[index];
    struct decision *decision = &round->decisions[index];
    uint64_t victims = tenant->crowded ? round->idle : choose_victims(round, index, &target);
    for (size_t i = 0; i < round->in->count; i++)
        if (victims & TENANT_BIT(i))
            make_leave(round, i, MOVE_EVICT, TENANT_BIT(index));

    bool now = tenant->crowded ? !round->leaving
                               : !victims && matches_beside(round, index, holders(round), &target);
    decision->move = now ? MOVE_LOAD : MOVE_AWAIT_EXIT;
    decision->others = now ? 0 : round->leaving;
    fit_beside(round, index, holders(round) & ~decision->others, decision);
    round->holds[index] = &decision->plan;
    *(tenant->pinned ? &round->pinned : &round->loading) |= TENANT_BIT(index);
}

/* For a tenant that does not fit beside the pinned ones. */
static void explain_no_room(const struct round *round, size_t index)
{
    const struct tenant *tenant = &round->in->tenants[index];
    struct decision *decision = &round->decisions[index], trial;
    struct plan_budget most = room_beside(round, round->in->capacity->limit, round->pinned);
    if (fit(tenant, &round->in->capacity->limit, &trial) < 0) {
        *decision = (struct decision){.move = MOVE_REFUSE_SIZE,
                                      .plan = trial.plan,
                                      .budget = trial.budget,
                                      .why = trial.why,
                                      .ceiling_until_ms = decision->ceiling_until_ms};
    } else if (fit(tenant, &most, &trial) < 0) {
        decision->move = MOVE_REFUSE_PINNED;
        decision->others = round->pinned;
    } else {
        decision->move = MOVE_AWAIT_DEVICE;
    }
}

static bool has_lost_patience(struct round *round, const struct tenant *tenant)
{
    if (!tenant->busy || round->loading)
        return false;
    int64_t due_ms = tenant->busy_since_ms + PLACEMENT_PATIENCE_MS;
    if (round->in->now_ms < due_ms)
        wake_at(round, due_ms);
    return round->in->now_ms >= due_ms;
}

static void place(struct round *round, size_t index)
{
    const struct tenant *tenant = &round->in->tenants[index];
    struct decision *decision = &round->decisions[index], trial;
    uint64_t working = round->busy | round->loading, immovable = round->pinned | working;

    if (check_gpus(tenant, &round->in->capacity->usable, &decision->why) < 0) {
        decision->move = MOVE_REFUSE_GPU;
    } else if (fit_beside(round, index, round->pinned, decision) < 0) {
        explain_no_room(round, index);
    } else if (tenant->modest && fit_beside(round, index, immovable | round->idle, &trial) == 0) {
        claim_room(round, index, trial.plan.settings);
    } else if (matches_beside(round, index, immovable, &decision->plan.settings)) {
        claim_room(round, index, decision->plan.settings);
    } else if (has_lost_patience(round, tenant) &&
               fit_beside(round, index, immovable, &trial) == 0) {
        claim_room(round, index, trial.plan.settings);
    } else {
        decision->move = MOVE_AWAIT_IDLE;
        decision->others = working;
    }
}

/* Pinned models come first, then those with requests, by how long these have waited. */
static bool goes_before(const struct tenant *a, const struct tenant *b)
{
    if (a->pinned != b->pinned)
        return a->pinned;
    if (a->busy != b->busy)
        return a->busy;
    return a->busy && a->busy_since_ms < b->busy_since_ms;
}

static void place_all(struct round *round, uint64_t waiting)
{
    const struct tenant *tenants = round->in->tenants;
    while (waiting) {
        size_t first = __builtin_ctzll(waiting);
        for (size_t i = first; i < round->in->count; i++)
            if ((waiting & TENANT_BIT(i)) && goes_before(&tenants[i], &tenants[first]))
                first = i;
        waiting &= ~TENANT_BIT(first);
        place(round, first);
    }
}

static void expire(struct round *round, size_t index)
{
    const struct tenant *tenant = &round->in->tenants[index];
    if (!(round->idle & TENANT_BIT(index)) || tenant->idle_timeout_ms <= 0)
        return;
    int64_t due_ms = tenant->last_used_ms + tenant->idle_timeout_ms;
    if (round->in->now_ms >= due_ms)
        make_leave(round, index, MOVE_EXPIRE, 0);
    else
        wake_at(round, due_ms);
}

static bool does_better_in(const struct tenant *tenant, struct plan_budget room, int margin_percent)
{
    room.host_bytes -= room.host_bytes / 100 * margin_percent;
    for (int g = 0; g < room.n_gpus; g++)
        room.gpus[g].bytes -= room.gpus[g].bytes / 100 * margin_percent;

    struct decision trial;
    const struct load_settings *now = &tenant->plan.settings, *then = &trial.plan.settings;
    if (check_gpus(tenant, &room, &trial.why) < 0 || fit_freely(tenant, &room, &trial) < 0 ||
        !gives_up_nothing(tenant, then, now))
        return false;
    return !gives_up_nothing(tenant, now, then) ||
           (tenant->ceiling.set && then->host_cache_bytes > now->host_cache_bytes);
}

static void consider_step_up(struct round *round, size_t index)
{
    const struct tenant *tenant = &round->in->tenants[index];
    struct decision *decision = &round->decisions[index];
    struct plan_note notes[PLAN_MAX_NOTES];
    if (tenant->residence != RESIDENCE_SERVING || decision->move != MOVE_NONE ||
        (!tenant->ceiling.set && placement_costs(tenant, &tenant->plan, notes) == 0))
        return;

    int64_t now_ms = round->in->now_ms, hold_ms = round->in->step_up_after_ms;
    struct plan_budget room =
        room_beside(round, round->in->capacity->usable, holders(round) & ~TENANT_BIT(index));
    /* The report now shows the shortage, so it will show its end too. */
    if (tenant->ceiling.set && !does_better_in(tenant, room, 0))
        decision->ceiling_until_ms = MIN(decision->ceiling_until_ms, now_ms);
    if (!does_better_in(tenant, room, STEP_UP_MARGIN_PERCENT))
        return;

    decision->roomy_since_ms = tenant->roomy_since_ms ? tenant->roomy_since_ms : now_ms;
    int64_t due_ms = MAX(decision->roomy_since_ms, tenant->last_used_ms) + hold_ms;
    if (tenant->ceiling.set)
        due_ms = MAX(due_ms, decision->ceiling_until_ms);
    if (tenant->busy || round->leaving)
        return;
    if (now_ms >= due_ms)
        make_leave(round, index, MOVE_STEP_UP, 0);
    else
        wake_at(round, due_ms);
}

static uint64_t *class_of(struct round *round, const struct tenant *tenant)
{
    if (tenant->residence == RESIDENCE_LEAVING)
        return &round->leaving;
    if (tenant->pinned)
        return &round->pinned;
    if (tenant->residence == RESIDENCE_LOADING)
        return &round->loading;
    return tenant->busy ? &round->busy : &round->idle;
}

int64_t placement_decide(const struct placement *placement, struct decision *decisions)
{
    if (placement->count > MAX_TENANTS)
        BUG("%zu tenants", placement->count);
    struct round round = {.in = placement, .decisions = decisions, .wake_ms = NEVER};
    uint64_t waiting = 0;
    for (size_t i = 0; i < placement->count; i++) {
        const struct tenant *tenant = &placement->tenants[i];
        decisions[i] = (struct decision){.ceiling_until_ms = tenant->ceiling.until_ms};
        round.holds[i] = &tenant->plan;
        if (tenant->residence != RESIDENCE_OUT)
            *class_of(&round, tenant) |= TENANT_BIT(i);
        else if (tenant->wanted)
            waiting |= TENANT_BIT(i);
    }
    for (size_t i = 0; i < placement->count; i++)
        expire(&round, i);
    place_all(&round, waiting);
    for (size_t i = 0; i < placement->count; i++)
        consider_step_up(&round, i);
    return round.wake_ms;
}

size_t placement_costs(const struct tenant *tenant, const struct plan *plan,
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

bool placement_step_down(const struct tenant *tenant, bool on_gpu, struct load_settings *lower)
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
