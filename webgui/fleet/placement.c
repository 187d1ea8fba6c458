#include "webgui/fleet/placement.h"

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

static uint64_t holders(const struct round *round)
{
    return round->pinned | round->busy | round->loading | round->idle | round->leaving;
}

static void wake_at(struct round *round, int64_t when_ms)
{
    round->wake_ms = MIN(round->wake_ms, when_ms);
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

static int fit_beside(const struct round *round, size_t index, uint64_t staying, struct fit *out)
{
    struct plan_budget room = room_beside(round, round->in->capacity->usable, staying);
    return tenant_fit(&round->in->tenants[index], &room, out);
}

static bool matches_beside(const struct round *round, size_t index, uint64_t staying,
                           const struct load_settings *target)
{
    struct fit trial;
    return fit_beside(round, index, staying, &trial) == 0 &&
           tenant_gives_up_nothing(&round->in->tenants[index], &trial.plan.settings, target);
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
    fit_beside(round, index, holders(round) & ~decision->others, &decision->fit);
    round->holds[index] = &decision->fit.plan;
    *(tenant->pinned ? &round->pinned : &round->loading) |= TENANT_BIT(index);
}

/* For a tenant that does not fit beside the pinned ones. */
static void explain_no_room(const struct round *round, size_t index)
{
    const struct tenant *tenant = &round->in->tenants[index];
    struct decision *decision = &round->decisions[index];
    struct fit trial;
    struct plan_budget most = room_beside(round, round->in->capacity->limit, round->pinned);
    if (tenant_fit(tenant, &round->in->capacity->limit, &trial) < 0) {
        decision->move = MOVE_REFUSE_SIZE;
        decision->fit = trial;
    } else if (tenant_fit(tenant, &most, &trial) < 0) {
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

/* Lowers *target from the best that the tenant could have to what it is to have; false if it waits.
 */
static bool choose_target(struct round *round, size_t index, struct load_settings *target)
{
    const struct tenant *tenant = &round->in->tenants[index];
    uint64_t immovable = round->pinned | round->busy | round->loading;
    struct fit trial;
    if (!tenant->modest || fit_beside(round, index, immovable | round->idle, &trial) < 0) {
        if (matches_beside(round, index, immovable, target))
            return true;
        if (!has_lost_patience(round, tenant) || fit_beside(round, index, immovable, &trial) < 0)
            return false;
    }
    *target = trial.plan.settings;
    return true;
}

static void place(struct round *round, size_t index)
{
    struct decision *decision = &round->decisions[index];
    if (tenant_check_gpus(&round->in->tenants[index], &round->in->capacity->usable,
                          &decision->fit.why) < 0) {
        decision->move = MOVE_REFUSE_GPU;
        return;
    }
    if (fit_beside(round, index, round->pinned, &decision->fit) < 0) {
        explain_no_room(round, index);
        return;
    }
    struct load_settings target = decision->fit.plan.settings;
    if (choose_target(round, index, &target)) {
        claim_room(round, index, target);
    } else {
        decision->move = MOVE_AWAIT_IDLE;
        decision->others = round->busy | round->loading;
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

static void consider_step_up(struct round *round, size_t index)
{
    const struct tenant *tenant = &round->in->tenants[index];
    struct decision *decision = &round->decisions[index];
    struct plan_note notes[PLAN_MAX_NOTES];
    if (tenant->residence != RESIDENCE_SERVING || decision->move != MOVE_NONE ||
        tenant->weightless ||
        (!tenant->ceiling.set && tenant_costs(tenant, &tenant->plan, notes) == 0))
        return;

    int64_t now_ms = round->in->now_ms, hold_ms = round->in->step_up_after_ms;
    struct plan_budget room =
        room_beside(round, round->in->capacity->usable, holders(round) & ~TENANT_BIT(index));
    /* The report now shows the shortage, so it will show its end too. */
    if (tenant->ceiling.set && !tenant_does_better_in(tenant, room, 0))
        decision->ceiling_until_ms = MIN(decision->ceiling_until_ms, now_ms);
    if (!tenant_does_better_in(tenant, room, STEP_UP_MARGIN_PERCENT))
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
        if (tenant->weightless)
            continue;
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
