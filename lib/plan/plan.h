/* The memory that a model needs on each device, and the settings that make it fit. Everything here
 * is pure. It is monotonic too: lowering a setting never raises what a device needs. */
#pragma once

#include "lib/plan/devices.h"
#include "lib/plan/shape.h"

#define PLAN_MIN_CONTEXT 128
#define PLAN_MAX_CONTEXT (1024 * 1024)
#define PLAN_MAX_NOTES 8
/* The copies of a recurrent state that llama-server may keep for each sequence, to rewind to. */
#define PLAN_STATE_CHECKPOINTS 4

struct device_plan {
    int64_t weights, kv_cache, compute, logits, host_cache;
    int64_t process; /* the worker itself: code, tokenizer, stacks, a GPU's runtime */
    int64_t total;
};

struct plan {
    struct load_settings settings;
    struct device_plan host;
    struct device_plan gpus[MAX_GPUS]; /* in the order of settings.gpus */
    int64_t gpu_bytes;                 /* on all GPUs; host.total is the worker's resident size */
};

/* What the operator asks of a model. */
struct plan_goal {
    bool completion, chat, embedding; /* its roles */
    int context;                      /* 0 chooses one for the roles */
    /* The context is never lowered past this. 0 means `context` where that is given, so that what
     * was asked for is served or refused, and otherwise a floor that suits the roles. */
    int min_context;
};

/* What a model may use: the host, and the GPUs to spread it over, in order. */
struct plan_budget {
    int cores;
    int64_t host_bytes;
    int n_gpus; /* 0 keeps it on the CPU */
    struct {
        char id[64];
        int64_t bytes;
        bool capped; /* by --memory, below what is free */
    } gpus[MAX_GPUS];
    bool host_capped;
};

/* One sentence: what was given up, and what that costs. */
struct plan_note {
    char text[256];
};

struct plan plan_memory(const struct model_shape *shape, const struct load_settings *settings);
/* Checks each device. Fails with ERR_OUT_OF_MEMORY, naming one with its needed and free MiB. The
 * budget must list the plan's GPUs in the same order. */
int plan_check(const struct plan *plan, const struct plan_budget *budget, struct err *err);
/* The bytes that are missing, summed over the devices; 0 if it fits. */
int64_t plan_shortfall(const struct plan *plan, const struct plan_budget *budget);

/* The settings for a host with memory to spare: wholly on the budget's GPUs, split in proportion
 * to their bytes. A context past the model's trained one is lowered to that. */
struct load_settings plan_wanted(const struct model_shape *shape, const struct plan_goal *goal,
                                 const struct plan_budget *budget);

/* The wanted settings, lowered only as far as the budget requires, with the host cache cut to what
 * is left. Where nothing fits it fails as plan_check() does, adding the remedy, and *plan is the
 * smallest plan, so that plan_shortfall() gives "needs N more". */
int plan_fit(const struct model_shape *shape, const struct plan_goal *goal,
             const struct plan_budget *budget, struct plan *plan, struct err *err);
/* Grows a plan from plan_fit() into what its budget leaves, for more people at once: in coarse
 * steps, and never less for more memory. It stays within nine tenths of each GPU and half of the
 * host. A plan that was lowered, an embedder's and llama-server's stay as they are. */
void plan_grow(const struct model_shape *shape, const struct plan_goal *goal,
               const struct plan_budget *budget, struct plan *plan);
/* The largest `context` for which plan_fit() succeeds, or 0. It ignores the goal's contexts. */
int plan_largest_context(const struct model_shape *shape, const struct plan_goal *goal,
                         const struct plan_budget *budget);
/* The GPUs for a model whose operator named none: of those offered, the one or the fewest that hold
 * it whole with the wanted settings, else all that have room for any of it. */
struct plan_budget plan_choose_gpus(const struct model_shape *shape, const struct plan_goal *goal,
                                    const struct plan_budget *offered);
/* What is free by the report on the CPU and each discrete GPU that the engine can drive, each
 * capped at `cap_bytes` (--memory) unless that is 0. */
struct plan_budget plan_budget_from_report(const struct device_report *report, int64_t cap_bytes);

/* For a worker that ran out of memory anyway: takes the next step of the ladder (growth, host
 * cache, micro-batch, parallel sequences, KV type, context, experts and then layers on the GPU). It
 * takes about a dozen to reach the bottom, where it returns false and changes nothing. */
bool plan_step_down(const struct model_shape *shape, const struct plan_goal *goal,
                    struct load_settings *settings, struct plan_note *cost);
/* A note for each way in which `actual` is less than `wanted`; returns how many. A host cache that
 * is only smaller gets none. */
size_t plan_compare(const struct model_shape *shape, const struct load_settings *wanted,
                    const struct load_settings *actual, struct plan_note notes[PLAN_MAX_NOTES]);

/* {"settings", "host_bytes", "gpu_bytes", "total_bytes", "devices": [the CPU and then each GPU:
 * {"id", "weights_bytes", "kv_cache_bytes", "compute_bytes", "logits_bytes", "host_cache_bytes",
 * "process_bytes", "total_bytes", and "free_bytes" unless `budget` is NULL}]}. */
struct json *plan_to_json(const struct plan *plan, const struct plan_budget *budget);
