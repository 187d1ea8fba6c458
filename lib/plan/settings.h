/* How a worker loads a model. Placement chooses these, and the worker obeys them. */
#pragma once

#include "lib/common/json.h"

#define MAX_GPUS 16

enum kv_type { KV_F16, KV_Q8_0, KV_Q4_0, N_KV_TYPES };

/* Holds no pointer, so it copies by assignment. */
struct load_settings {
    int context;      /* the most tokens of one request, prompt and reply together */
    int cache_tokens; /* the cells of the KV cache; at least `context` */
    int parallel;     /* its slots: the sequences that stay cached, and may be computed at once */
    /* Each slot has cells of its own, instead of taking any from all `cache_tokens`:
     * `short_context` for each of `short_slots`, and `context` for each of the rest. */
    bool separate;
    int short_slots, short_context;
    int micro_batch;
    int max_outputs; /* the most rows of logits that one step may ask for */
    enum kv_type kv_type;
    int64_t host_cache_bytes; /* for the saved caches of sequences that have lost their slot */
    int64_t adapter_bytes;    /* on the GPUs. With none, adapters come out of the host cache. */
    int threads;
    bool embedding;

    int n_gpus;              /* 0 is the CPU */
    char gpus[MAX_GPUS][64]; /* ids from the device report, in the order of `split` */
    double split[MAX_GPUS];  /* each GPU's share of the offloaded layers */
    int gpu_layers;          /* n_layers + 1 is all of them, and the output */
    int cpu_expert_layers;   /* the first so many layers keep their experts on the CPU */
};

/* Slots of one length, which the engine keeps in one context. */
struct slot_pool {
    int first_slot, n_slots;
    int context; /* the most tokens in one slot */
    int n_cells;
};

#define MAX_SLOT_POOLS 2
#define CELL_PADDING 256 /* libllama rounds each stream of cells up to this */

struct cache_layout {
    struct slot_pool pools[MAX_SLOT_POOLS]; /* the longest slots first */
    int n_pools, n_slots, n_cells;
    bool separate;
};

struct cache_layout load_settings_layout(const struct load_settings *settings);
int cache_layout_pool_of(const struct cache_layout *layout, int slot);
/* Whether caches move to host memory and back. libllama restores scattered cells one by one for
 * each layer, which takes a GPU longer than computing them, and cells that slots share get
 * scattered. */
bool load_settings_swap(const struct load_settings *settings);

const char *kv_type_name(enum kv_type type);

struct json *load_settings_to_json(const struct load_settings *settings);
/* Absent keys keep the values that *settings has. */
int load_settings_from_json(const struct json *json, struct load_settings *settings,
                            struct err *err);
