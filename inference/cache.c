#include "inference/cache.h"

/* Fewer tokens than this are computed about as quickly as they are saved and restored. */
#define WORTH_SAVING 32
/* A save is wasted unless its text comes back, as a chat often does and a file seldom. */
#define CHAT_RETURNS 0.5
#define FILE_RETURNS 0.125

void cache_init(struct cache *cache, struct cache_limits limits, struct cache_engine engine)
{
    const struct cache_layout *layout = &limits.layout;
    *cache = (struct cache){.limits = limits,
                            .engine = engine,
                            .n_free_cells = layout->n_cells,
                            .shelf.max_bytes = limits.host_bytes,
                            .longest_swap = INT32_MAX};
    cache->slots = xcalloc(layout->n_slots, sizeof *cache->slots);
    for (int i = 0; i < layout->n_slots; i++) {
        struct slot *slot = &cache->slots[i];
        slot->pool = cache_layout_pool_of(layout, i);
        slot->context = layout->pools[slot->pool].context;
        slot->text.tokens = xcalloc(slot->context, sizeof(int32_t));
        slot->cells = xcalloc(slot->context, sizeof(int));
    }
    cache->cells = xcalloc(layout->n_cells, sizeof *cache->cells);
    cache->free_cells = xcalloc(layout->n_cells, sizeof *cache->free_cells);
    for (int i = 0; i < layout->n_cells; i++)
        cache->free_cells[i] = i;
}

void cache_release(struct cache *cache)
{
    for (int i = 0; i < cache->limits.layout.n_slots; i++) {
        free(cache->slots[i].text.user);
        free(cache->slots[i].text.tokens);
        free(cache->slots[i].cells);
    }
    free(cache->slots);
    free(cache->cells);
    free(cache->free_cells);
    shelf_release(&cache->shelf);
    *cache = (struct cache){0};
}

static void count_busy(struct cache *cache, int index, int change)
{
    struct cell *cell = &cache->cells[index];
    cache->n_busy_cells -= cell->n_busy_slots > 0;
    cell->n_busy_slots += change;
    cache->n_busy_cells += cell->n_busy_slots > 0;
}

static void push_token(struct cache *cache, struct slot *slot, int32_t token, int cell)
{
    if (slot->text.n_tokens == slot->context)
        BUG("a slot is past its %d tokens", slot->context);
    slot->cells[slot->text.n_tokens] = cell;
    slot->text.tokens[slot->text.n_tokens++] = token;
    cache->cells[cell].n_slots++;
    if (slot->state == SLOT_BUSY)
        count_busy(cache, cell, 1);
}

static void set_state(struct cache *cache, struct slot *slot, enum slot_state state)
{
    int change = (state == SLOT_BUSY) - (slot->state == SLOT_BUSY);
    for (int i = 0; i < slot->text.n_tokens; i++)
        count_busy(cache, slot->cells[i], change);
    slot->state = state;
    slot->last_used = ++cache->clock;
}

void cache_trim(struct cache *cache, int index, int n_kept)
{
    struct slot *slot = &cache->slots[index];
    if (n_kept >= slot->text.n_tokens)
        return;
    n_kept = cache->limits.whole_only ? 0 : MAX(n_kept, 0);
    cache->engine.trim(cache->engine.context, index, n_kept);
    while (slot->text.n_tokens > n_kept) {
        int cell = slot->cells[--slot->text.n_tokens];
        if (slot->state == SLOT_BUSY)
            count_busy(cache, cell, -1);
        if (--cache->cells[cell].n_slots == 0)
            cache->free_cells[cache->n_free_cells++] = cell;
    }
}

static bool swap_pays(const struct cache *cache, size_t bytes, double n_tokens_spared)
{
    return pace_tokens_per_swap(&cache->pace, bytes) <= MIN(n_tokens_spared, cache->longest_swap);
}

static bool timed_swap(struct cache *cache, size_t bytes, int64_t us)
{
    if (us >= 0)
        pace_time_swap(&cache->pace, bytes, us);
    return us >= 0;
}

static bool save(struct cache *cache, int index)
{
    const struct slot *slot = &cache->slots[index];
    const struct cached_text *text = &slot->text;
    if (text->n_tokens < WORTH_SAVING || cache->shelf.max_bytes == 0)
        return false;
    size_t bytes = cache->engine.state_bytes(cache->engine.context, index);
    double chance = slot->state != SLOT_IDLE ? 1 : text->n_settled ? CHAT_RETURNS : FILE_RETURNS;
    /* Coming back, it costs a restore as well. */
    if (!swap_pays(cache, bytes, text->n_tokens * chance / (1 + chance)))
        return false;
    struct saved_cache *saved = shelf_add(&cache->shelf, text, bytes);
    if (!saved)
        return false;
    saved->pool = slot->pool;
    if (timed_swap(cache, bytes,
                   cache->engine.save(cache->engine.context, index, saved->state, bytes)))
        return true;
    shelf_remove(&cache->shelf, saved);
    return false;
}

/* The slot whose contents are missed least, among the empty ones too if `or_empty`; or -1. */
static int least_missed(const struct cache *cache, int pool, bool or_empty)
{
    const struct slot_pool *slots = &cache->limits.layout.pools[pool];
    int best = -1;
    for (int i = slots->first_slot; i < slots->first_slot + slots->n_slots; i++) {
        const struct slot *slot = &cache->slots[i];
        if (slot->state == SLOT_BUSY || (slot->text.n_tokens == 0 && !or_empty))
            continue;
        if (slot->text.n_tokens == 0)
            return i;
        const struct slot *rival = &cache->slots[best < 0 ? i : best];
        if (best < 0 || slot->state < rival->state ||
            (slot->state == rival->state && slot->last_used < rival->last_used))
            best = i;
    }
    return best;
}

/* Separate slots never run short, so there is only one pool to take from. */
static void free_cells(struct cache *cache, int n_cells)
{
    while (cache->n_free_cells < n_cells) {
        int index = least_missed(cache, 0, false);
        if (index < 0)
            BUG("%d cells are wanted, and busy slots leave %d", n_cells, cache->n_free_cells);
        const struct slot *slot = &cache->slots[index];
        /* A paused sequence that cannot be saved loses only as much of its end as it must. */
        bool keep_start = !save(cache, index) && slot->state == SLOT_PAUSED;
        int n_missing = n_cells - cache->n_free_cells;
        cache_trim(cache, index, keep_start ? slot->text.n_tokens - n_missing : 0);
    }
}

static void take_cells(struct cache *cache, int slot, const int32_t *tokens, int n_tokens)
{
    for (int i = 0; i < n_tokens; i++)
        push_token(cache, &cache->slots[slot], tokens[i], cache->free_cells[--cache->n_free_cells]);
}

void cache_append(struct cache *cache, int slot, const int32_t *tokens, int n_tokens)
{
    free_cells(cache, n_tokens);
    take_cells(cache, slot, tokens, n_tokens);
}

static int reusable(const struct cache *cache, const struct cached_text *held,
                    const struct cached_text *wanted)
{
    int n_common = cached_text_common(held, wanted);
    return cache->limits.whole_only && n_common < held->n_tokens ? 0 : n_common;
}

struct match {
    int slot, n_tokens;
};

/* Among equals a slot that is not busy, since that one can be taken over. */
static struct match best_slot(const struct cache *cache, int pool, const struct cached_text *wanted)
{
    const struct slot_pool *slots = &cache->limits.layout.pools[pool];
    struct match best = {slots->first_slot};
    for (int i = slots->first_slot; i < slots->first_slot + slots->n_slots; i++) {
        int n_tokens = reusable(cache, &cache->slots[i].text, wanted);
        if (n_tokens > best.n_tokens ||
            (n_tokens == best.n_tokens && cache->slots[best.slot].state >= SLOT_PAUSED))
            best = (struct match){i, n_tokens};
    }
    return best;
}

static struct saved_cache *best_saved(const struct cache *cache, int pool,
                                      const struct cached_text *wanted, int n_in_slot)
{
    struct saved_cache *best = NULL;
    int n_to_beat = n_in_slot + WORTH_SAVING / 2;
    LIST_EACH (saved, &cache->shelf.saved, struct saved_cache, link) {
        int n_tokens = saved->pool == pool ? reusable(cache, &saved->text, wanted) : 0;
        bool fits = saved->text.n_tokens <= cache->limits.layout.n_cells - cache->n_busy_cells;
        if (fits && n_tokens > n_to_beat &&
            swap_pays(cache, saved->state_bytes, n_tokens - n_in_slot)) {
            best = saved;
            n_to_beat = n_tokens;
        }
    }
    return best;
}

static bool takes_over(const struct cache *cache, struct match match)
{
    const struct slot *source = &cache->slots[match.slot];
    return match.n_tokens > 0 && source->state != SLOT_BUSY &&
           cached_text_is_outdated_by(&source->text, match.n_tokens);
}

struct cache_offer cache_look_up(const struct cache *cache, int pool,
                                 const struct cached_text *wanted)
{
    struct match match = best_slot(cache, pool, wanted);
    const struct saved_cache *saved = best_saved(cache, pool, wanted, match.n_tokens);
    int taken = saved || !takes_over(cache, match) ? least_missed(cache, pool, true) : -1;
    struct cache_offer offer = {
        .n_cached = saved ? reusable(cache, &saved->text, wanted) : match.n_tokens,
        .displaces_typist = taken >= 0 && cache->slots[taken].state == SLOT_TYPING};
    for (int i = 0; i < match.n_tokens && !saved && !cache->limits.layout.separate; i++)
        offer.n_shared += cache->cells[cache->slots[match.slot].cells[i]].n_busy_slots > 0;
    return offer;
}

static void vacate(struct cache *cache, int slot, int n_kept)
{
    save(cache, slot);
    cache_trim(cache, slot, n_kept);
}

static int claim_from_shelf(struct cache *cache, struct saved_cache *saved,
                            const struct cached_text *wanted)
{
    int slot = least_missed(cache, saved->pool, true);
    saved->pinned = true;
    vacate(cache, slot, 0);
    free_cells(cache, saved->text.n_tokens);
    int64_t us =
        cache->engine.restore(cache->engine.context, slot, saved->state, saved->state_bytes);
    if (timed_swap(cache, saved->state_bytes, us))
        take_cells(cache, slot, saved->text.tokens, saved->text.n_tokens);
    int n_common = cached_text_common(&saved->text, wanted);
    cache_trim(cache, slot, n_common);
    saved->pinned = false;
    if (cached_text_is_outdated_by(&saved->text, n_common))
        shelf_remove(&cache->shelf, saved);
    return slot;
}

static void share_start(struct cache *cache, struct match match, int slot)
{
    const struct slot *source = &cache->slots[match.slot];
    bool copies = cache->limits.layout.separate;
    if (match.n_tokens < (copies ? WORTH_SAVING : 1))
        return;
    cache->engine.share(cache->engine.context, match.slot, slot, match.n_tokens);
    if (copies)
        take_cells(cache, slot, source->text.tokens, match.n_tokens);
    for (int i = 0; i < match.n_tokens && !copies; i++)
        push_token(cache, &cache->slots[slot], source->text.tokens[i], source->cells[i]);
}

static int claim_from_slots(struct cache *cache, struct match match)
{
    if (takes_over(cache, match)) {
        cache_trim(cache, match.slot, match.n_tokens);
        return match.slot;
    }
    int slot = least_missed(cache, cache->slots[match.slot].pool, true);
    vacate(cache, slot, slot == match.slot ? match.n_tokens : 0);
    if (slot != match.slot)
        share_start(cache, match, slot);
    return slot;
}

int cache_claim(struct cache *cache, int pool, const struct cached_text *wanted)
{
    struct match match = best_slot(cache, pool, wanted);
    struct saved_cache *saved = best_saved(cache, pool, wanted, match.n_tokens);
    int slot = saved ? claim_from_shelf(cache, saved, wanted) : claim_from_slots(cache, match);
    str_assign(&cache->slots[slot].text.user, wanted->user);
    cache->slots[slot].text.n_settled = wanted->n_settled;
    set_state(cache, &cache->slots[slot], SLOT_BUSY);
    return slot;
}

void cache_give_back(struct cache *cache, int slot, enum slot_state state)
{
    set_state(cache, &cache->slots[slot], state);
}
