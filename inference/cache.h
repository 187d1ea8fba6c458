/* The prefix cache: which tokens each of the engine's sequences ("slots") holds, and which cells of
 * the KV cache they use. A slot that is given back keeps its cells until they are needed. This only
 * decides and counts; the engine acts through `struct cache_engine`.
 *
 * A cache is swapped to or from host memory only where that is quicker than reading its text again,
 * and no longer than others may be kept waiting. */
#pragma once

#include "inference/pace.h"
#include "inference/shelf.h"
#include "lib/plan/settings.h"

struct cache_engine {
    void *context;
    void (*trim)(void *context, int slot, int n_kept);
    /* `to` is empty, and comes to hold the first `n_tokens`: in the same cells, unless slots are
     * separate. Both are of one pool. */
    void (*share)(void *context, int from, int to, int n_tokens);
    size_t (*state_bytes)(void *context, int slot);
    /* Both return the microseconds that they took, or -1. */
    int64_t (*save)(void *context, int slot, void *state, size_t bytes);
    /* The slot is empty, and stays so on failure. */
    int64_t (*restore)(void *context, int slot, const void *state, size_t bytes);
};

struct cache_limits {
    struct cache_layout layout;
    int64_t host_bytes;
    bool whole_only; /* a recurrent model's state cannot be cut short, only emptied */
};

enum slot_state {
    SLOT_IDLE,
    SLOT_TYPING, /* idle, but its user's next keystroke is about to come */
    SLOT_PAUSED, /* idle, but its sequence will be back */
    SLOT_BUSY,
};

struct slot {
    struct cached_text text;
    int *cells; /* one for each token */
    int pool, context;
    enum slot_state state;
    uint64_t last_used;
    int64_t typing_until_us; /* the scheduler's */
};

struct cell {
    uint16_t n_slots, n_busy_slots;
};

struct cache {
    struct cache_limits limits;
    struct cache_engine engine;
    struct slot *slots;
    struct cell *cells;
    int *free_cells;
    int n_free_cells, n_busy_cells;
    struct shelf shelf;
    uint64_t clock;
    struct pace pace;
    int longest_swap; /* as the tokens that could be read meanwhile; its owner sets it */
};

void cache_init(struct cache *cache, struct cache_limits limits, struct cache_engine engine);
void cache_release(struct cache *cache);

struct cache_offer {
    int n_cached; /* the tokens that a claim would find */
    int n_shared; /* those that would cost no further cell, because a busy slot shares them */
    bool displaces_typist; /* a claim would take a slot in SLOT_TYPING */
};

struct cache_offer cache_look_up(const struct cache *cache, int pool,
                                 const struct cached_text *wanted);
/* Gives a slot of the pool, now busy, that holds as much of the start of `wanted` as is cached for
 * that pool. Some slot of it must not be busy. */
int cache_claim(struct cache *cache, int pool, const struct cached_text *wanted);
void cache_give_back(struct cache *cache, int slot, enum slot_state state);

/* Finds cells for tokens that the engine is about to compute, at the cost of slots that are not
 * busy. The busy cells and these must fit. */
void cache_append(struct cache *cache, int slot, const int32_t *tokens, int n_tokens);
/* Keeps `n_kept` tokens or, under `whole_only`, all or none. */
void cache_trim(struct cache *cache, int index, int n_kept);
