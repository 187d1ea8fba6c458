#include "inference/admission.h"

/* A sequence joins others only if each could grow by this much, or it would be paused at once. */
#define HEADROOM 16
/* A prompt goes ahead of one that is being read only if it is so many times shorter. */
#define OVERTAKING_RATIO 4
/* A reply with no limit starts in a short slot if this share of it is left. */
#define REPLY_SHARE 4
#define EVERY_POOL (-1)
/* Whoever has had a suggestion within so long is still typing. */
#define KEYSTROKE_GAP_US 1000000
/* While typists hold every slot, one newcomer gets in so often. */
#define TURNOVER_US 2000000

void admission_leave_slot(struct scheduler *scheduler, struct sequence *sequence,
                          enum slot_state state)
{
    if (sequence->slot >= 0)
        cache_give_back(&scheduler->cache, sequence->slot, state);
    sequence->slot = -1;
}

void admission_finish(struct scheduler *scheduler, struct sequence *sequence)
{
    if (sequence->slot >= 0)
        scheduler->cache.slots[sequence->slot].typing_until_us =
            scheduler->now_us + KEYSTROKE_GAP_US;
    admission_leave_slot(scheduler, sequence, is_completion(sequence) ? SLOT_TYPING : SLOT_IDLE);
}

/* A slot is no longer kept for a user who has paused, or has gone on to another file. */
static void forget_typists(struct scheduler *scheduler)
{
    struct cache *cache = &scheduler->cache;
    for (struct slot *slot = cache->slots; slot < cache->slots + cache->limits.layout.n_slots;
         slot++) {
        if (slot->state != SLOT_TYPING)
            continue;
        bool is_kept = scheduler->now_us < slot->typing_until_us;
        EACH_SEQUENCE (sequence, scheduler) {
            if (sequence->slot < 0 && str_eq(sequence->text.user, slot->text.user))
                is_kept = cached_text_is_outdated_by(
                    &slot->text, cached_text_common(&slot->text, &sequence->text));
        }
        slot->state = is_kept ? SLOT_TYPING : SLOT_IDLE;
    }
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

static struct occupancy occupancy(const struct scheduler *scheduler, int pool)
{
    const struct cache *cache = &scheduler->cache;
    struct occupancy taken = {.n_spare_cells = cache->limits.layout.n_cells - cache->n_busy_cells};
    EACH_SEQUENCE (sequence, scheduler) {
        if (sequence->slot < 0 || (pool != EVERY_POOL && cache->slots[sequence->slot].pool != pool))
            continue;
        taken.n_slots++;
        taken.n_background_slots += !is_completion(sequence);
        taken.n_spare_cells -= MAX(n_uncached(scheduler, sequence), 0);
        taken.last = sequence;
    }
    return taken;
}

int admission_spare_cells(const struct scheduler *scheduler)
{
    return occupancy(scheduler, EVERY_POOL).n_spare_cells;
}

static int choose_pool(const struct scheduler *scheduler, const struct sequence *sequence)
{
    int usual = scheduler_usual_context(scheduler), n_tokens = sequence->text.n_tokens;
    bool is_short = CLAMP(sequence->longest, n_tokens, n_tokens + usual / REPLY_SHARE) <= usual;
    return is_short ? scheduler->cache.limits.layout.n_pools - 1 : 0;
}

static bool has_room(const struct scheduler *scheduler, const struct sequence *sequence, int pool,
                     const struct occupancy *taken)
{
    const struct cache_layout *layout = &scheduler->cache.limits.layout;
    if (taken->n_slots == 0)
        return true;
    int n_slots = layout->pools[pool].n_slots;
    bool keeps_one_free = !is_completion(sequence) && pool == layout->n_pools - 1;
    if (taken->n_slots == n_slots || (keeps_one_free && taken->n_background_slots >= n_slots - 1))
        return false;
    if (layout->separate)
        return true;
    struct cached_text wanted = reusable_part(sequence);
    int n_cells =
        sequence->text.n_tokens - cache_look_up(&scheduler->cache, pool, &wanted).n_shared;
    return n_cells + HEADROOM * (taken->n_slots + 1) <= taken->n_spare_cells;
}

static bool admit(struct scheduler *scheduler, struct sequence *sequence, int pool)
{
    for (struct occupancy taken;
         taken = occupancy(scheduler, pool), !has_room(scheduler, sequence, pool, &taken);) {
        if (taken.last->priority <= sequence->priority)
            return false;
        admission_leave_slot(scheduler, taken.last, SLOT_PAUSED);
    }
    struct cached_text wanted = reusable_part(sequence);
    sequence->slot = cache_claim(&scheduler->cache, pool, &wanted);
    if (sequence->n_reused < 0)
        sequence->n_reused = n_cached(scheduler, sequence);
    return true;
}

/* The clock is the worker's and not a sequence's, which each keystroke of its user replaces. */
static bool takes_turnover(struct scheduler *scheduler)
{
    bool is_due = scheduler->now_us >= scheduler->turnover_us;
    if (is_due)
        scheduler->turnover_us = scheduler->now_us + TURNOVER_US;
    return is_due;
}

/* A crowd collapses when new files take the slots of people who are typing, who then have to be
 * read again themselves. So a sequence takes no slot while the next step is full of reading that
 * goes first, nor a typist's slot while the worker has anything else to do, until a turnover. */
static bool must_queue(struct scheduler *scheduler, const struct sequence *sequence, int pool)
{
    struct cached_text wanted = reusable_part(sequence);
    struct cache_offer offer = cache_look_up(&scheduler->cache, pool, &wanted);
    int n_to_read = sequence->text.n_tokens - offer.n_cached, n_ahead = 0;
    bool is_busy = false;
    EACH_SEQUENCE (other, scheduler) {
        if (other->slot < 0 || other->priority > sequence->priority)
            continue;
        is_busy = true;
        int n_left = n_uncached(scheduler, other);
        if (other->priority == sequence->priority && n_left > 1 &&
            n_left <= OVERTAKING_RATIO * n_to_read)
            n_ahead += n_left;
    }
    return n_ahead >= scheduler->limits.batch_tokens ||
           (is_busy && offer.displaces_typist && !takes_turnover(scheduler));
}

/* Nobody overtakes a sequence that waits for room, or a long prompt might wait for ever. */
static void admit_in_rank(struct scheduler *scheduler)
{
    bool is_full[MAX_SLOT_POOLS] = {false};
    EACH_SEQUENCE (sequence, scheduler) {
        int pool = choose_pool(scheduler, sequence);
        if (sequence->slot < 0 && !is_full[pool] && !must_queue(scheduler, sequence, pool))
            is_full[pool] = !admit(scheduler, sequence, pool);
    }
}

void admission_update(struct scheduler *scheduler)
{
    EACH_SEQUENCE (sequence, scheduler) {
        if (sequence->slot < 0)
            continue;
        /* Every guess before the first wrong one has become part of the sequence. */
        cache_trim(&scheduler->cache, sequence->slot, sequence->first_output);
        if (sequence->text.n_tokens > scheduler->cache.slots[sequence->slot].context)
            admission_leave_slot(scheduler, sequence, SLOT_IDLE);
    }
    forget_typists(scheduler);
    admit_in_rank(scheduler);
    for (struct occupancy taken;
         taken = occupancy(scheduler, EVERY_POOL), taken.last && taken.n_spare_cells < 0;)
        admission_leave_slot(scheduler, taken.last, SLOT_PAUSED);
}
