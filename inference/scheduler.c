#include "inference/scheduler.h"

/* A sequence joins others only if each could grow by this much, or it would be paused at once. */
#define HEADROOM 16
/* The least that any sequence gets: so many tokens, after being passed over for so many steps. */
#define MIN_SHARE_TOKENS 16
#define MIN_SHARE_STEPS 16
/* After so many steps alone, a prompt is read in whole batches again, which is quickest. */
#define WARY_STEPS 256
/* Changing adapters takes as long as a step or two, so each keeps its turn for so many. */
#define ADAPTER_TURN_STEPS 4

#define EACH_SEQUENCE(item, scheduler)                                                             \
    LIST_EACH (item, &(scheduler)->sequences, struct sequence, link)

void scheduler_init(struct scheduler *scheduler, struct scheduler_limits limits,
                    struct cache_limits cache_limits, struct cache_engine engine)
{
    *scheduler = (struct scheduler){.limits = limits, .background_chunk = limits.batch_tokens};
    cache_init(&scheduler->cache, cache_limits, engine);
    scheduler->step.parts = xcalloc(cache_limits.n_slots, sizeof *scheduler->step.parts);
}

void scheduler_release(struct scheduler *scheduler)
{
    cache_release(&scheduler->cache);
    free(scheduler->step.parts);
    *scheduler = (struct scheduler){0};
}

void scheduler_add(struct scheduler *scheduler, struct sequence *sequence)
{
    sequence->slot = sequence->n_reused = -1;
    sequence->n_steps_passed_over = 0;
    struct link *before = scheduler->sequences.first;
    while (before && LIST_ITEM(before, struct sequence, link)->priority <= sequence->priority)
        before = before->next;
    list_insert(&scheduler->sequences, &sequence->link, before);
}

static void leave_slot(struct scheduler *scheduler, struct sequence *sequence,
                       enum slot_state state)
{
    if (sequence->slot >= 0)
        cache_give_back(&scheduler->cache, sequence->slot, state);
    sequence->slot = -1;
}

void scheduler_remove(struct scheduler *scheduler, struct sequence *sequence)
{
    leave_slot(scheduler, sequence, SLOT_IDLE);
    list_remove(&scheduler->sequences, &sequence->link);
}

void scheduler_demote(struct scheduler *scheduler, struct sequence *sequence,
                      enum task_priority priority)
{
    if (sequence->priority >= priority)
        return;
    leave_slot(scheduler, sequence, SLOT_PAUSED);
    scheduler_remove(scheduler, sequence);
    sequence->priority = priority;
    scheduler_add(scheduler, sequence);
}

static bool is_completion(const struct sequence *sequence)
{
    return sequence->priority == PRIORITY_COMPLETION;
}

static int n_cached(const struct scheduler *scheduler, const struct sequence *sequence)
{
    return scheduler->cache.slots[sequence->slot].text.n_tokens;
}

static int n_uncached(const struct scheduler *scheduler, const struct sequence *sequence)
{
    return sequence->text.n_tokens - n_cached(scheduler, sequence);
}

/* The cache keeps no logits, so a token that must give some is always computed again. */
static struct cached_text reusable_part(const struct sequence *sequence)
{
    struct cached_text part = sequence->text;
    part.n_tokens = sequence->first_output;
    return part;
}

/* What the sequences that have a slot come to. */
struct occupancy {
    int n_slots, n_background_slots;
    int n_spare_cells; /* once all their tokens are cached */
    struct sequence *last;
};

static struct occupancy occupancy(const struct scheduler *scheduler)
{
    const struct cache *cache = &scheduler->cache;
    struct occupancy taken = {.n_spare_cells = cache->limits.n_cells - cache->n_busy_cells};
    EACH_SEQUENCE (sequence, scheduler) {
        if (sequence->slot < 0)
            continue;
        taken.n_slots++;
        taken.n_background_slots += !is_completion(sequence);
        taken.n_spare_cells -= MAX(n_uncached(scheduler, sequence), 0);
        taken.last = sequence;
    }
    return taken;
}

static void drop_wrong_drafts(struct scheduler *scheduler)
{
    EACH_SEQUENCE (sequence, scheduler) {
        /* Every guess before the first wrong one has become part of the sequence. */
        if (sequence->slot >= 0)
            cache_trim(&scheduler->cache, sequence->slot, sequence->first_output);
    }
}

static void pause_until_all_fit(struct scheduler *scheduler)
{
    for (struct occupancy taken;
         taken = occupancy(scheduler), taken.last && taken.n_spare_cells < 0;)
        leave_slot(scheduler, taken.last, SLOT_PAUSED);
}

static bool has_room(const struct scheduler *scheduler, const struct sequence *sequence,
                     const struct occupancy *taken)
{
    int n_slots = scheduler->cache.limits.n_slots;
    if (taken->n_slots == 0)
        return true;
    if (taken->n_slots == n_slots ||
        (!is_completion(sequence) && taken->n_background_slots >= n_slots - 1))
        return false;
    struct cached_text wanted = reusable_part(sequence);
    int n_cells = sequence->text.n_tokens - cache_count_shared(&scheduler->cache, &wanted);
    return n_cells + HEADROOM * (taken->n_slots + 1) <= taken->n_spare_cells;
}

static bool admit(struct scheduler *scheduler, struct sequence *sequence)
{
    for (struct occupancy taken;
         taken = occupancy(scheduler), !has_room(scheduler, sequence, &taken);) {
        if (taken.last->priority <= sequence->priority)
            return false;
        leave_slot(scheduler, taken.last, SLOT_PAUSED);
    }
    struct cached_text wanted = reusable_part(sequence);
    sequence->slot = cache_claim(&scheduler->cache, &wanted);
    if (sequence->n_reused < 0)
        sequence->n_reused = n_cached(scheduler, sequence);
    return true;
}

/* Nobody overtakes a sequence that waits for room, or a long prompt might wait for ever. */
static void admit_in_rank(struct scheduler *scheduler)
{
    EACH_SEQUENCE (sequence, scheduler) {
        if (sequence->slot < 0 && !admit(scheduler, sequence))
            return;
    }
}

static bool is_starved(const struct sequence *sequence)
{
    return sequence->n_steps_passed_over >= MIN_SHARE_STEPS;
}

/* The shortest first within a priority, so that a keystroke never waits for a whole new file. */
static bool goes_before(const struct scheduler *scheduler, const struct sequence *a,
                        const struct sequence *b)
{
    if (is_starved(a) || is_starved(b))
        return a->n_steps_passed_over > b->n_steps_passed_over;
    if (a->priority != b->priority)
        return a->priority < b->priority;
    return n_uncached(scheduler, a) < n_uncached(scheduler, b);
}

/* Lists every sequence that has a slot as a part with no tokens yet, and returns their number. */
static int list_candidates(struct scheduler *scheduler)
{
    struct step *step = &scheduler->step;
    *step = (struct step){.parts = step->parts};
    int n_candidates = 0;
    EACH_SEQUENCE (sequence, scheduler) {
        if (sequence->slot < 0)
            continue;
        int at = n_candidates++;
        for (; at > 0 && goes_before(scheduler, sequence, step->parts[at - 1].sequence); at--)
            step->parts[at] = step->parts[at - 1];
        step->parts[at] = (struct step_part){sequence, .position = n_cached(scheduler, sequence)};
        step->has_completion |= is_completion(sequence);
    }
    return n_candidates;
}

static const char *adapter_of(const struct sequence *sequence)
{
    return sequence->adapter ? sequence->adapter : "";
}

/* The first candidate's, except that adapters take turns among candidates of its priority. */
static const char *choose_adapter(const struct scheduler *scheduler, int n_candidates)
{
    const struct step_part *candidates = scheduler->step.parts;
    const struct sequence *first = candidates[0].sequence, *staying = NULL, *due = NULL;
    for (int i = 0; i < n_candidates && !is_starved(first); i++) {
        const struct sequence *sequence = candidates[i].sequence;
        if (sequence->priority != first->priority)
            break;
        if (str_eq(adapter_of(sequence), scheduler->adapter))
            staying = sequence;
        else if (sequence->n_steps_passed_over > (due ? due->n_steps_passed_over : 0))
            due = sequence;
    }
    if (due && due->n_steps_passed_over >= ADAPTER_TURN_STEPS)
        return adapter_of(due);
    return adapter_of(staying ? staying : first);
}

static int fair_share(const struct scheduler *scheduler, const struct sequence *sequence)
{
    const struct step *step = &scheduler->step;
    if (n_uncached(scheduler, sequence) == 1)
        return 1;
    if (!is_completion(sequence) && step->has_completion)
        return is_starved(sequence) ? MIN_SHARE_TOKENS : 0;
    if (is_starved(sequence))
        return MIN_SHARE_TOKENS;
    int chunk = scheduler->background_chunk;
    if (is_completion(sequence))
        chunk = scheduler->n_steps_wary ? scheduler->limits.completion_chunk
                                        : scheduler->limits.batch_tokens;
    if (step->n_outputs > 0)
        chunk = MIN(chunk, scheduler->limits.mixed_chunk + step->n_outputs);
    return chunk - step->n_tokens;
}

static void extend(struct scheduler *scheduler, struct step_part *part, const int32_t *tokens,
                   int n_tokens, int n_outputs)
{
    cache_append(&scheduler->cache, part->sequence->slot, tokens, n_tokens);
    part->n_tokens += n_tokens;
    part->n_outputs += n_outputs;
    scheduler->step.n_tokens += n_tokens;
    scheduler->step.n_outputs += n_outputs;
}

static void add_part(struct scheduler *scheduler, struct step_part part)
{
    struct step *step = &scheduler->step;
    struct sequence *sequence = part.sequence;
    int n_silent = sequence->first_output - part.position;
    int n_tokens = MIN(n_uncached(scheduler, sequence), fair_share(scheduler, sequence));
    n_tokens = MIN(n_tokens, scheduler->limits.batch_tokens - step->n_tokens);
    n_tokens = MIN(n_tokens, n_silent + scheduler->limits.batch_outputs - step->n_outputs);
    if (n_tokens <= 0 || !str_eq(adapter_of(sequence), scheduler->adapter)) {
        sequence->n_steps_passed_over++;
        return;
    }
    step->may_abandon &= !is_starved(sequence);
    extend(scheduler, &part, sequence->text.tokens + part.position, n_tokens,
           MAX(n_tokens - n_silent, 0));
    step->parts[step->n_parts++] = part;
}

static void add_draft(struct scheduler *scheduler, struct step_part *part, int *n_spare_cells)
{
    const struct sequence *sequence = part->sequence;
    const struct step *step = &scheduler->step;
    if (n_uncached(scheduler, sequence) > 0 || scheduler->cache.limits.whole_only ||
        (step->has_completion && !is_completion(sequence)))
        return;
    int n_tokens = MIN(sequence->n_draft, *n_spare_cells);
    n_tokens = MIN(n_tokens, scheduler->cache.limits.context - sequence->text.n_tokens);
    n_tokens = MIN(n_tokens, scheduler->limits.batch_tokens - step->n_tokens);
    n_tokens = MIN(n_tokens, scheduler->limits.batch_outputs - step->n_outputs);
    extend(scheduler, part, sequence->draft, n_tokens, n_tokens);
    part->n_drafted = n_tokens;
    *n_spare_cells -= n_tokens;
}

/* The last step was not abandoned, so its sequences have advanced. */
static void credit_last_step(struct scheduler *scheduler)
{
    const struct step *step = &scheduler->step;
    int chunk = scheduler->background_chunk;
    if (!step->has_completion && step->n_tokens >= chunk)
        scheduler->background_chunk = MIN(chunk + chunk / 4 + 1, scheduler->limits.batch_tokens);
    EACH_SEQUENCE (sequence, scheduler) {
        for (int i = 0; i < step->n_parts; i++) {
            if (step->parts[i].sequence == sequence)
                sequence->n_steps_passed_over = 0;
        }
    }
}

const struct step *scheduler_plan(struct scheduler *scheduler)
{
    credit_last_step(scheduler);
    scheduler->n_steps_wary =
        scheduler->sequences.count > 1 ? WARY_STEPS : MAX(scheduler->n_steps_wary - 1, 0);
    drop_wrong_drafts(scheduler);
    admit_in_rank(scheduler);
    pause_until_all_fit(scheduler);

    struct step *step = &scheduler->step;
    int n_candidates = list_candidates(scheduler);
    step->may_abandon = !step->has_completion && !scheduler->cache.limits.whole_only;
    if (n_candidates > 0)
        STR_COPY(scheduler->adapter, choose_adapter(scheduler, n_candidates));
    for (int i = 0; i < n_candidates; i++)
        add_part(scheduler, step->parts[i]);
    int n_spare_cells = occupancy(scheduler).n_spare_cells;
    for (int i = 0; i < step->n_parts; i++)
        add_draft(scheduler, &step->parts[i], &n_spare_cells);
    return step;
}

void scheduler_abandon_step(struct scheduler *scheduler)
{
    struct step *step = &scheduler->step;
    for (int i = 0; i < step->n_parts; i++) {
        cache_trim(&scheduler->cache, step->parts[i].sequence->slot, step->parts[i].position);
        step->parts[i].sequence->n_steps_passed_over++;
    }
    if (step->n_tokens > MIN_SHARE_TOKENS)
        scheduler->background_chunk = MAX(step->n_tokens / 4, MIN_SHARE_TOKENS);
    *step = (struct step){.parts = step->parts};
}
