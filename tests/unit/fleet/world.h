/* A small world for the placement tests. */
#pragma once

#include "webgui/fleet/placement.h"

#define STEP_UP_AFTER_MS 10000
#define START_MS 1000000

struct world {
    struct claim claims[8];
    struct decision decisions[8];
    size_t count;
    struct capacity capacity;
    int64_t now_ms;
};

/* A model that is out, and not wanted. */
static inline struct claim *world_add(struct world *world, int64_t weight_mib)
{
    struct claim *claim = &world->claims[world->count++];
    *claim = (struct claim){
        .shape = {.n_layers = 24,
                  .n_embedding = 896,
                  .n_feed_forward = 4864,
                  .n_heads = 14,
                  .n_kv_heads = 2,
                  .head_size = 64,
                  .n_vocab = 32000,
                  .trained_context = 32768,
                  .weight_bytes = weight_mib * MIB},
        .goal = {.completion = true},
        .n_offered_gpus = world->capacity.n_offered_gpus,
    };
    return claim;
}

static inline void world_set_memory(struct world *world, int64_t bytes)
{
    world->capacity.limit.cores = world->capacity.usable.cores = 2;
    world->capacity.limit.host_bytes = world->capacity.usable.host_bytes = bytes;
}

static inline void world_add_gpu(struct world *world, const char *id, int64_t bytes)
{
    struct plan_budget *limit = &world->capacity.limit;
    STR_COPY(limit->gpus[limit->n_gpus].id, id);
    limit->gpus[limit->n_gpus++].bytes = bytes;
    world->capacity.usable = *limit;
    world->capacity.n_offered_gpus = limit->n_gpus;
}

/* Decides, and keeps what the fleet would keep for the next call. Returns when to wake. */
static inline int64_t world_decide(struct world *world)
{
    struct placement placement = {world->claims, world->count, &world->capacity, world->now_ms,
                                  STEP_UP_AFTER_MS};
    int64_t wake_ms = placement_decide(&placement, world->decisions);
    for (size_t i = 0; i < world->count; i++) {
        world->claims[i].roomy_since_ms = world->decisions[i].roomy_since_ms;
        world->claims[i].ceiling.until_ms = world->decisions[i].ceiling_until_ms;
    }
    return wake_ms;
}
