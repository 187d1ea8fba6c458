#include "inference/admission.h"

/* The least that any sequence gets: so many tokens, after being passed over for so many steps. */
#define MIN_SHARE_TOKENS 16
#define MIN_SHARE_STEPS 16
/* After so many steps alone, a prompt is read in whole batches again, which is quickest. */
#define WARY_STEPS 256
/* Changing adapters takes as long as a step or two, so each keeps its turn for so many. */
#define ADAPTER_TURN_STEPS 4
/* A reply in a pool of its own needs a step of its own, which it gets after so many of others. */
#define REPLY_TURN_STEPS 4
/* Where steps cannot be interrupted: how long one may take while people are typing or reading a
 * reply, how long otherwise, and how long a pause still counts as typing. */
#define BRISK_STEP_US 40000
#define LEISURELY_STEP_US 500000
#define TYPING_PAUSE_US 10000000

void scheduler_init(struct scheduler *scheduler, struct scheduler_limits limits,
                    struct cache_limits cache_limits, struct cache_engine engine)
{
    *scheduler = (struct scheduler){.limits = limits, .background_chunk = limits.batch_tokens};
    cache_init(&scheduler->cache, cache_limits, engine);
    scheduler->step.parts = xcalloc(cache_limits.layout.n_slots, sizeof *scheduler->step.parts);
    scheduler->columns = xcalloc(cache_limits.layout.n_slots, sizeof *scheduler->columns);
}

void scheduler_release(struct scheduler *scheduler)
{
    cache_release(&scheduler->cache);
    free(scheduler->step.parts);
    free(scheduler->columns);
    *scheduler = (struct scheduler){0};
}

int scheduler_longest_context(const struct scheduler *scheduler)
{
    return scheduler->cache.limits.layout.pools[0].context;
}

int scheduler_usual_context(const struct scheduler *scheduler)
{
    const struct cache_layout *layout = &scheduler->cache.limits.layout;
    return layout->pools[layout->n_pools - 1].context;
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

void scheduler_remove(struct scheduler *scheduler, struct sequence *sequence)
{
    admission_finish(scheduler, sequence);
    list_remove(&scheduler->sequences, &sequence->link);
}

void scheduler_demote(struct scheduler *scheduler, struct sequence *sequence,
                      enum task_priority priority)
{
    if (sequence->priority >= priority)
        return;
    admission_leave_slot(scheduler, sequence, SLOT_PAUSED);
    scheduler_remove(scheduler, sequence);
    sequence->priority = priority;
    scheduler_add(scheduler, sequence);
}

static bool is_separate(const struct scheduler *scheduler)
{
    return scheduler->cache.limits.layout.separate;
}

static bool is_keystroke(const struct scheduler *scheduler, const struct sequence *sequence)
{
    return is_completion(sequence) &&
           n_uncached(scheduler, sequence) <= scheduler->limits.brisk_chunk;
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
        if (sequence->slot < 0 || sequence->is_held)
            continue;
        int at = n_candidates++;
        for (; at > 0 && goes_before(scheduler, sequence, step->parts[at - 1].sequence); at--)
            step->parts[at] = step->parts[at - 1];
        step->parts[at] = (struct step_part){sequence, .position = n_cached(scheduler, sequence)};
        step->has_completion |= is_completion(sequence);
        step->has_keystroke |= is_keystroke(scheduler, sequence);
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

/* The most tokens that the step may hold once it has this sequence's. */
static int chunk_for(const struct scheduler *scheduler, const struct sequence *sequence)
{
    if (!is_completion(sequence))
        return scheduler->background_chunk;
    return scheduler->n_steps_wary ? scheduler->limits.brisk_chunk : scheduler->limits.batch_tokens;
}

static int fair_share(const struct scheduler *scheduler, const struct sequence *sequence)
{
    const struct step *step = &scheduler->step;
    if (n_uncached(scheduler, sequence) == 1)
        return 1;
    if (is_starved(sequence))
        return scheduler->limits.is_paced
                   ? MAX(scheduler->limits.brisk_chunk - step->n_tokens, MIN_SHARE_TOKENS)
                   : MIN_SHARE_TOKENS;
    bool follows_keystroke = step->has_keystroke && step->n_tokens > 0;
    if (is_completion(sequence) ? follows_keystroke && !is_keystroke(scheduler, sequence)
                                : step->has_completion)
        return 0;
    int chunk = chunk_for(scheduler, sequence);
    if (step->n_outputs > 0)
        chunk = MIN(chunk, scheduler->limits.brisk_chunk + step->n_outputs);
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

static void add_part(struct scheduler *scheduler, struct step_part part, int share)
{
    struct step *step = &scheduler->step;
    struct sequence *sequence = part.sequence;
    int n_silent = sequence->first_output - part.position;
    int n_tokens = MIN(n_uncached(scheduler, sequence), share);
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

/* Returns how many guesses it added, at most `room`. */
static int add_draft(struct scheduler *scheduler, struct step_part *part, int room)
{
    const struct sequence *sequence = part->sequence;
    const struct step *step = &scheduler->step;
    if (n_uncached(scheduler, sequence) > 0 || scheduler->cache.limits.whole_only ||
        (step->has_completion && !is_completion(sequence)))
        return 0;
    int n_tokens = MIN(sequence->n_draft, room);
    n_tokens =
        MIN(n_tokens, scheduler->cache.slots[sequence->slot].context - sequence->text.n_tokens);
    n_tokens = MIN(n_tokens, scheduler->limits.batch_tokens - step->n_tokens);
    n_tokens = MIN(n_tokens, scheduler->limits.batch_outputs - step->n_outputs);
    extend(scheduler, part, sequence->draft, n_tokens, n_tokens);
    part->n_drafted = n_tokens;
    return n_tokens;
}

static void fill_shared_step(struct scheduler *scheduler, int n_candidates)
{
    struct step *step = &scheduler->step;
    for (int i = 0; i < n_candidates; i++)
        add_part(scheduler, step->parts[i], fair_share(scheduler, step->parts[i].sequence));
    int n_spare_cells = admission_spare_cells(scheduler);
    for (int i = 0; i < step->n_parts; i++)
        n_spare_cells -= add_draft(scheduler, &step->parts[i], n_spare_cells);
}

/* Separate slots take turns, and those of a lower priority let more turns go by. Returns the index
 * of the candidate whose turn is most overdue. */
static int choose_leader(const struct scheduler *scheduler, int n_candidates)
{
    const struct step_part *candidates = scheduler->step.parts;
    enum task_priority top = N_PRIORITIES;
    for (int i = 0; i < n_candidates; i++)
        top = MIN(top, candidates[i].sequence->priority);
    int leader = 0, most_overdue = INT32_MIN;
    for (int i = 0; i < n_candidates; i++) {
        const struct sequence *sequence = candidates[i].sequence;
        int patience = sequence->priority == top              ? 0
                       : n_uncached(scheduler, sequence) == 1 ? REPLY_TURN_STEPS
                                                              : MIN_SHARE_STEPS;
        int overdue = sequence->n_steps_passed_over - patience;
        if (overdue > most_overdue && str_eq(adapter_of(sequence), scheduler->adapter)) {
            leader = i;
            most_overdue = overdue;
        }
    }
    return leader;
}

/* Returns the most tokens that a prompt may be given. */
static int list_columns(struct scheduler *scheduler, int n_candidates,
                        const struct sequence *leader)
{
    const struct cache *cache = &scheduler->cache;
    const struct step_part *candidates = scheduler->step.parts;
    int chunk = MIN(chunk_for(scheduler, leader), scheduler->limits.batch_tokens);
    for (int i = 0; i < n_candidates; i++) {
        if (n_uncached(scheduler, candidates[i].sequence) == 1)
            chunk = MIN(chunk, scheduler->limits.brisk_chunk);
    }
    /* Filler cannot be taken back from a recurrent state. */
    bool takes_filler = !cache->limits.whole_only;
    for (int i = 0; i < cache->limits.layout.n_slots; i++) {
        const struct slot *slot = &cache->slots[i];
        bool is_open = takes_filler && slot->pool == cache->slots[leader->slot].pool;
        scheduler->columns[i] =
            (struct block_column){.room = is_open ? slot->context - slot->text.n_tokens : 0};
    }
    for (int i = 0; i < n_candidates; i++) {
        const struct sequence *sequence = candidates[i].sequence;
        struct block_column *column = &scheduler->columns[sequence->slot];
        if (cache->slots[sequence->slot].pool != cache->slots[leader->slot].pool ||
            !str_eq(adapter_of(sequence), scheduler->adapter))
            continue;
        int n_silent = sequence->first_output - candidates[i].position;
        column->n_wanted = MIN(MIN(n_uncached(scheduler, sequence), chunk),
                               n_silent + scheduler->limits.batch_outputs);
        if (!takes_filler)
            column->room = column->n_wanted == 1;
    }
    return chunk;
}

static void fill_block(struct scheduler *scheduler, int n_candidates)
{
    struct step *step = &scheduler->step;
    int leader = choose_leader(scheduler, n_candidates);
    struct step_part first = step->parts[leader];
    memmove(step->parts + 1, step->parts, leader * sizeof first);
    step->parts[0] = first;

    struct block_costs costs = {.tokens_per_step = pace_tokens_per_step(&scheduler->cache.pace),
                                .most_tokens = scheduler->limits.batch_tokens,
                                .chunk = list_columns(scheduler, n_candidates, first.sequence)};
    if (scheduler->cache.limits.whole_only)
        costs.most_tokens = MIN(costs.most_tokens, scheduler->limits.batch_outputs);
    struct block block = block_choose(scheduler->columns, scheduler->cache.limits.layout.n_slots,
                                      first.sequence->slot, costs);
    for (int i = 0; i < n_candidates; i++) {
        int slot = step->parts[i].sequence->slot;
        bool is_inside = slot >= block.first_slot && slot < block.first_slot + block.width;
        add_part(scheduler, step->parts[i],
                 is_inside ? MIN(scheduler->columns[slot].n_wanted, block.height) : 0);
    }
    int most_height = block_most_height(scheduler->columns, block, costs);
    for (struct step_part *part = step->parts; part < step->parts + step->n_parts; part++) {
        add_draft(scheduler, part, most_height - part->n_tokens);
        block.height = MAX(block.height, part->n_tokens);
    }
    step->block = block;
}

/* A prompt that only rode along in a block of replies has not had its turn. */
static bool had_its_turn(const struct scheduler *scheduler, const struct step_part *part)
{
    return !is_separate(scheduler) ||
           part->n_tokens >= scheduler->columns[part->sequence->slot].n_wanted;
}

/* The last step was not abandoned, so its sequences have advanced. */
static void credit_last_step(struct scheduler *scheduler)
{
    const struct step *step = &scheduler->step;
    int chunk = scheduler->background_chunk;
    if (!step->has_completion && step->n_tokens >= chunk)
        scheduler->background_chunk = MIN(chunk + chunk / 4 + 1, scheduler->limits.batch_tokens);
    EACH_SEQUENCE (sequence, scheduler) {
        for (int i = 0; i < step->n_parts && sequence->slot >= 0; i++) {
            if (step->parts[i].sequence == sequence)
                sequence->n_steps_passed_over = had_its_turn(scheduler, &step->parts[i])
                                                    ? 0
                                                    : sequence->n_steps_passed_over + 1;
        }
    }
}

/* How long the next step may keep others waiting. */
static void set_pace(struct scheduler *scheduler)
{
    struct scheduler_limits *limits = &scheduler->limits;
    bool is_shared = scheduler->sequences.count > 1;
    scheduler->n_steps_wary = is_shared ? WARY_STEPS : MAX(scheduler->n_steps_wary - 1, 0);
    const struct sequence *first = LIST_ITEM(scheduler->sequences.first, struct sequence, link);
    if (first && is_completion(first))
        scheduler->typing_until_us = scheduler->now_us + TYPING_PAUSE_US;
    bool is_typing = scheduler->now_us < scheduler->typing_until_us;
    if (limits->is_paced) {
        const struct pace *pace = &scheduler->cache.pace;
        limits->brisk_chunk = pace_tokens_within(pace, BRISK_STEP_US);
        scheduler->background_chunk =
            is_typing ? limits->brisk_chunk : pace_tokens_within(pace, LEISURELY_STEP_US);
    }
}

static void limit_swaps(struct scheduler *scheduler)
{
    bool is_typing = scheduler->now_us < scheduler->typing_until_us;
    int longest_step = is_typing ? scheduler->limits.brisk_chunk : scheduler->background_chunk;
    scheduler->cache.longest_swap = scheduler->sequences.count > 1 ? longest_step : INT32_MAX;
}

void scheduler_admit(struct scheduler *scheduler, int64_t now_us)
{
    scheduler->now_us = now_us;
    limit_swaps(scheduler);
    admission_update(scheduler);
}

const struct step *scheduler_plan(struct scheduler *scheduler, int64_t now_us)
{
    credit_last_step(scheduler);
    scheduler->now_us = now_us;
    set_pace(scheduler);
    scheduler_admit(scheduler, now_us);

    struct step *step = &scheduler->step;
    int n_candidates = list_candidates(scheduler);
    step->may_abandon = !step->has_keystroke && !scheduler->cache.limits.whole_only;
    if (n_candidates == 0)
        return step;
    STR_COPY(scheduler->adapter, choose_adapter(scheduler, n_candidates));
    if (is_separate(scheduler))
        fill_block(scheduler, n_candidates);
    else
        fill_shared_step(scheduler, n_candidates);
    step->may_abandon &= !step->has_completion || step->n_tokens > scheduler->limits.brisk_chunk;
    return step;
}

void scheduler_time_step(struct scheduler *scheduler, int64_t us)
{
    const struct step *step = &scheduler->step;
    pace_time_step(&scheduler->cache.pace,
                   MAX(step->n_tokens, step->block.width * step->block.height), us);
}

void scheduler_abandon_step(struct scheduler *scheduler)
{
    struct step *step = &scheduler->step;
    for (int i = 0; i < step->n_parts; i++) {
        cache_trim(&scheduler->cache, step->parts[i].sequence->slot, step->parts[i].position);
        step->parts[i].sequence->n_steps_passed_over++;
    }
    if (step->n_tokens > MIN_SHARE_TOKENS && !step->has_completion)
        scheduler->background_chunk = MAX(step->n_tokens / 4, MIN_SHARE_TOKENS);
    *step = (struct step){.parts = step->parts};
}
