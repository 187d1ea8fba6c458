#include "webgui/fleet/placement.h"

/* A model steps up only into settings that leave this share of the room unused, so that a small
 * swing in another program's use does not undo the step. */
#define STEP_UP_MARGIN_PERCENT 5
/* A model that lacks nothing is restarted only to gain this much in slots, or cells for each. */
#define WORTHWHILE_GROWTH_PERCENT 150
#define MAX_GROWTH_QUADRUPLINGS 3

/* One call's picture, which each decision changes for those after it. */
struct round {
    const struct placement *in;
    struct decision *decisions;
    const struct plan *holds[MAX_CLAIMS];
    uint64_t pinned, busy, loading, idle, leaving; /* every holder is in just one */
    struct plan *usual; /* what each holder would take if it had not grown */
    uint64_t grown;     /* those that could shrink */
    uint64_t shrinking; /* those that are leaving to come back; they count as loading */
    uint64_t shrunk;    /* those whose usual plan counts, in what is being tried */
    uint64_t pending;   /* those that are wanted, and have no new plan yet */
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

/* What is left of `budget` beside the claims in `staying`. */
static struct plan_budget room_beside(const struct round *round, struct plan_budget budget,
                                      uint64_t staying)
{
    for (size_t i = 0; i < round->in->count; i++)
        if (staying & CLAIM_BIT(i))
            budget_subtract(&budget,
                            round->shrunk & CLAIM_BIT(i) ? &round->usual[i] : round->holds[i]);
    return budget;
}

static int fit_beside(const struct round *round, size_t index, uint64_t staying, struct fit *out)
{
    struct plan_budget room = room_beside(round, round->in->capacity->usable, staying);
    return claim_fit(&round->in->claims[index], &room, out);
}

/* Its plan in `room`. It grows only into an even share of what the pending claims leave, or each
 * that follows would make it shrink again. */
static int fit_share(const struct round *round, size_t index, const struct claim *claim,
                     struct plan_budget room, struct fit *out)
{
    struct fit trial;
    if (claim_fit(claim, &room, out) < 0)
        return -1;
    if (claim->ceiling.set)
        return 0;
    struct plan_budget spare = room, share = out->budget;
    int n_sharers[1 + MAX_GPUS] = {0};
    budget_subtract(&spare, &out->plan);
    budget_subtract(&spare, &round->in->capacity->awaited);
    for (size_t i = 0; i < round->in->count; i++) {
        const struct claim *next = &round->in->claims[i];
        if (i == index || !(round->pending & CLAIM_BIT(i)) ||
            claim_check_gpus(next, &spare, &trial.why) < 0 || claim_fit(next, &spare, &trial) < 0)
            continue;
        budget_subtract(&spare, &trial.plan);
        n_sharers[0]++;
        for (int g = 0; g < share.n_gpus; g++)
            n_sharers[1 + g] += plan_on_device(&trial.plan, share.gpus[g].id) != NULL;
    }
    share.host_bytes = out->plan.host.total + spare.host_bytes / (1 + n_sharers[0]);
    for (int g = 0; g < share.n_gpus; g++)
        share.gpus[g].bytes = out->plan.gpus[g].total +
                              budget_on_device(&spare, share.gpus[g].id) / (1 + n_sharers[1 + g]);
    plan_grow(&claim->shape, &claim->goal, &share, &out->plan);
    return 0;
}

static bool matches_beside(const struct round *round, size_t index, uint64_t staying,
                           const struct load_settings *target)
{
    struct fit trial;
    return fit_beside(round, index, staying, &trial) == 0 &&
           claim_gives_up_nothing(&round->in->claims[index], &trial.plan.settings, target);
}

static size_t least_recently_used(const struct round *round, uint64_t among)
{
    const struct claim *claims = round->in->claims;
    size_t oldest = MAX_CLAIMS;
    for (size_t i = 0; i < round->in->count; i++)
        if ((among & CLAIM_BIT(i)) &&
            (oldest == MAX_CLAIMS || claims[i].last_used_ms < claims[oldest].last_used_ms))
            oldest = i;
    return oldest;
}

/* Takes idle claims, oldest first, until `target` is reached; then spares, newest first, each one
 * that turns out not to be needed. The caller knows that taking them all is enough. */
static uint64_t choose_victims(const struct round *round, size_t index,
                               const struct load_settings *target)
{
    uint64_t staying = holders(round) & ~round->leaving;
    size_t taken[MAX_CLAIMS], n_taken = 0;
    while ((staying & round->idle) && !matches_beside(round, index, staying, target)) {
        taken[n_taken] = least_recently_used(round, staying & round->idle);
        staying &= ~CLAIM_BIT(taken[n_taken++]);
    }
    while (n_taken--)
        if (matches_beside(round, index, staying | CLAIM_BIT(taken[n_taken]), target))
            staying |= CLAIM_BIT(taken[n_taken]);
    return round->idle & ~staying;
}

static void make_leave(struct round *round, size_t index, enum move move, uint64_t others)
{
    round->decisions[index].move = move;
    round->decisions[index].others = others;
    round->idle &= ~CLAIM_BIT(index);
    round->busy &= ~CLAIM_BIT(index);
    round->grown &= ~CLAIM_BIT(index);
    if (move == MOVE_SHRINK) {
        round->shrinking |= CLAIM_BIT(index);
        round->loading |= CLAIM_BIT(index) & ~round->pinned;
    } else {
        round->leaving |= CLAIM_BIT(index);
    }
}

/* Shrinks the grown models beside which `target` is out of reach, and leaves the others alone. */
static void shrink_for(struct round *round, size_t index, const struct load_settings *target)
{
    round->shrunk = round->shrinking | round->grown;
    for (size_t i = 0; i < round->in->count; i++) {
        if (!(round->grown & CLAIM_BIT(i)))
            continue;
        round->shrunk &= ~CLAIM_BIT(i);
        if (matches_beside(round, index, holders(round) & ~round->leaving, target))
            continue;
        round->shrunk |= CLAIM_BIT(i);
        make_leave(round, i, MOVE_SHRINK, CLAIM_BIT(index));
    }
}

/* Loads the claim at `target`, or clears the way. Either way the memory is now its own. */
static void take_room(struct round *round, size_t index, struct load_settings target)
{
    const struct claim *claim = &round->in->claims[index];
    struct decision *decision = &round->decisions[index];
    bool alone = claim->approach == APPROACH_ALONE;
    uint64_t victims = alone ? round->idle : choose_victims(round, index, &target);
    for (size_t i = 0; i < round->in->count; i++)
        if (victims & CLAIM_BIT(i))
            make_leave(round, i, MOVE_EVICT, CLAIM_BIT(index));
    shrink_for(round, index, &target);

    round->shrunk = 0;
    bool now = !(alone ? round->leaving : victims) &&
               matches_beside(round, index, holders(round), &target);
    round->shrunk = now ? 0 : round->shrinking;
    decision->move = now ? MOVE_LOAD : MOVE_AWAIT_EXIT;
    decision->others = now ? 0 : round->leaving | round->shrinking;
    uint64_t staying = holders(round) & ~(now ? 0 : round->leaving);
    fit_share(round, index, claim, room_beside(round, round->in->capacity->usable, staying),
              &decision->fit);
    round->holds[index] = &decision->fit.plan;
    *(claim->pinned ? &round->pinned : &round->loading) |= CLAIM_BIT(index);
}

/* For a claim that does not fit beside the pinned ones. */
static void explain_no_room(const struct round *round, size_t index)
{
    const struct claim *claim = &round->in->claims[index];
    struct decision *decision = &round->decisions[index];
    struct fit trial;
    struct plan_budget most = room_beside(round, round->in->capacity->limit, round->pinned);
    if (claim_fit(claim, &round->in->capacity->limit, &trial) < 0) {
        decision->move = MOVE_REFUSE_SIZE;
        decision->fit = trial;
    } else if (claim_fit(claim, &most, &trial) < 0) {
        decision->move = MOVE_REFUSE_PINNED;
        decision->others = round->pinned;
    } else {
        decision->move = MOVE_AWAIT_DEVICE;
    }
}

static bool has_lost_patience(struct round *round, const struct claim *claim)
{
    if (!claim->busy || round->loading)
        return false;
    int64_t due_ms = claim->busy_since_ms + PLACEMENT_PATIENCE_MS;
    if (round->in->now_ms < due_ms)
        wake_at(round, due_ms);
    return round->in->now_ms >= due_ms;
}

/* Lowers *target from the best that the claim could have to what it is to have, or says what it
 * waits for. */
static enum move choose_target(struct round *round, size_t index, struct load_settings *target)
{
    const struct claim *claim = &round->in->claims[index];
    uint64_t immovable = round->pinned | round->busy | round->loading;
    bool modest = claim->approach == APPROACH_MODEST || claim->approach == APPROACH_SPARE;
    struct fit trial;
    if (!modest || fit_beside(round, index, immovable | round->idle, &trial) < 0) {
        if (claim->approach == APPROACH_SPARE)
            return MOVE_AWAIT_ROOM;
        if (matches_beside(round, index, immovable, target))
            return MOVE_LOAD;
        if (!has_lost_patience(round, claim) || fit_beside(round, index, immovable, &trial) < 0)
            return MOVE_AWAIT_IDLE;
    }
    *target = trial.plan.settings;
    return MOVE_LOAD;
}

static void place(struct round *round, size_t index)
{
    struct decision *decision = &round->decisions[index];
    round->pending &= ~CLAIM_BIT(index);
    round->shrunk = round->shrinking | round->grown;
    if (claim_check_gpus(&round->in->claims[index], &round->in->capacity->usable,
                         &decision->fit.why) < 0) {
        decision->move = MOVE_REFUSE_GPU;
        return;
    }
    if (fit_beside(round, index, round->pinned, &decision->fit) < 0) {
        explain_no_room(round, index);
        return;
    }
    struct load_settings target = decision->fit.plan.settings;
    decision->move = choose_target(round, index, &target);
    if (decision->move == MOVE_LOAD)
        take_room(round, index, target);
    else
        decision->others = round->busy | round->loading;
}

/* Pinned models come first, then those with requests, by how long these have waited. */
static bool goes_before(const struct claim *a, const struct claim *b)
{
    if (a->pinned != b->pinned)
        return a->pinned;
    if (a->busy != b->busy)
        return a->busy;
    return a->busy && a->busy_since_ms < b->busy_since_ms;
}

static void place_all(struct round *round, uint64_t waiting)
{
    const struct claim *claims = round->in->claims;
    while (waiting) {
        size_t first = __builtin_ctzll(waiting);
        for (size_t i = first; i < round->in->count; i++)
            if ((waiting & CLAIM_BIT(i)) && goes_before(&claims[i], &claims[first]))
                first = i;
        waiting &= ~CLAIM_BIT(first);
        place(round, first);
    }
}

static void expire(struct round *round, size_t index)
{
    const struct claim *claim = &round->in->claims[index];
    if (!(round->idle & CLAIM_BIT(index)) || claim->idle_timeout_ms <= 0)
        return;
    int64_t due_ms = claim->last_used_ms + claim->idle_timeout_ms;
    if (round->in->now_ms >= due_ms)
        make_leave(round, index, MOVE_EXPIRE, 0);
    else
        wake_at(round, due_ms);
}

/* Its plan with no ceiling and that share of the room unused; false unless that is better. */
static bool could_improve(const struct round *round, size_t index, int margin_percent,
                          struct fit *out)
{
    const struct claim *claim = &round->in->claims[index];
    struct claim unbound = *claim;
    unbound.ceiling.set = false;
    struct plan_budget room =
        room_beside(round, round->in->capacity->usable, holders(round) & ~CLAIM_BIT(index));
    budget_subtract(&room, &round->in->capacity->awaited);
    room.host_bytes -= room.host_bytes / 100 * margin_percent;
    for (int g = 0; g < room.n_gpus; g++)
        room.gpus[g].bytes -= room.gpus[g].bytes / 100 * margin_percent;
    return claim_check_gpus(claim, &room, &out->why) == 0 &&
           fit_share(round, index, &unbound, room, out) == 0 &&
           claim_does_better_with(claim, &out->plan.settings);
}

static bool is_much_more(int64_t then, int64_t now)
{
    return then * 100 >= now * WORTHWHILE_GROWTH_PERCENT;
}

static void consider_step_up(struct round *round, size_t index)
{
    const struct claim *claim = &round->in->claims[index];
    struct decision *decision = &round->decisions[index];
    struct plan_note notes[PLAN_MAX_NOTES];
    struct fit better, safe;
    if (claim->residence != RESIDENCE_SERVING || decision->move != MOVE_NONE || claim->weightless)
        return;
    /* With a margin it may get other GPUs, so what a reload would really give is judged too. */
    if (!could_improve(round, index, 0, &better)) {
        decision->ceiling_until_ms = 0;
        return;
    }
    if (!could_improve(round, index, STEP_UP_MARGIN_PERCENT, &safe))
        return;

    const struct load_settings *now = &claim->plan.settings, *then = &safe.plan.settings;
    int64_t now_ms = round->in->now_ms, hold_ms = round->in->step_up_after_ms;
    if (!claim->ceiling.set && claim_costs(claim, &claim->plan, notes) == 0) {
        if (!is_much_more(then->parallel, now->parallel) && then->separate == now->separate)
            return;
        hold_ms <<= 2 * MIN(claim->n_growths, MAX_GROWTH_QUADRUPLINGS);
    }
    decision->roomy_since_ms = claim->roomy_since_ms ? claim->roomy_since_ms : now_ms;
    int64_t due_ms = decision->roomy_since_ms + hold_ms;
    /* A try that no report supports may well fail, so it waits until nobody would notice. */
    bool is_blind = claim->ceiling.set && decision->ceiling_until_ms;
    if (is_blind)
        due_ms = MAX(due_ms, MAX(decision->ceiling_until_ms, claim->last_used_ms + hold_ms));
    if ((is_blind && claim->busy) || round->leaving || round->shrinking)
        return;
    if (now_ms >= due_ms)
        make_leave(round, index, MOVE_STEP_UP, 0);
    else
        wake_at(round, due_ms);
}

static bool is_coming_back(const struct claim *claim)
{
    return claim->residence == RESIDENCE_LEAVING && claim->wanted &&
           claim->approach == APPROACH_MODEST;
}

static uint64_t *class_of(struct round *round, const struct claim *claim)
{
    if (claim->residence == RESIDENCE_LEAVING && !is_coming_back(claim))
        return &round->leaving;
    if (claim->pinned)
        return &round->pinned;
    if (claim->residence != RESIDENCE_SERVING)
        return &round->loading;
    return claim->busy ? &round->busy : &round->idle;
}

int64_t placement_decide(const struct placement *placement, struct decision *decisions)
{
    if (placement->count > MAX_CLAIMS)
        BUG("%zu claims", placement->count);
    struct round round = {.in = placement, .decisions = decisions, .wake_ms = NEVER};
    round.usual = xcalloc(placement->count + 1, sizeof *round.usual);
    for (size_t i = 0; i < placement->count; i++) {
        const struct claim *claim = &placement->claims[i];
        decisions[i] = (struct decision){.ceiling_until_ms = claim->ceiling.until_ms};
        round.holds[i] = &claim->plan;
        if (claim->weightless)
            continue;
        if (claim->residence == RESIDENCE_OUT) {
            round.pending |= claim->wanted ? CLAIM_BIT(i) : 0;
            continue;
        }
        *class_of(&round, claim) |= CLAIM_BIT(i);
        bool grown = claim_has_grown(claim, &claim->plan, &round.usual[i]);
        if (is_coming_back(claim))
            round.shrinking |= CLAIM_BIT(i);
        else if (grown && claim->residence != RESIDENCE_LEAVING)
            round.grown |= CLAIM_BIT(i);
    }
    for (size_t i = 0; i < placement->count; i++)
        expire(&round, i);
    place_all(&round, round.pending);
    round.shrunk = 0;
    for (size_t i = 0; i < placement->count; i++)
        consider_step_up(&round, i);
    free(round.usual);
    return round.wake_ms;
}
