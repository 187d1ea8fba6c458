/* A loaded model with its KV cache, and the one batch that it computes at a time. */
#pragma once

#include "inference/scheduler.h"
#include "lib/engine/params.h"

struct runner {
    struct load_settings settings;
    struct engine_params params;
    struct llama_model *model;
    struct cache_layout layout;
    struct llama_context *contexts[MAX_SLOT_POOLS]; /* one for each pool */
    struct llama_context *context;                  /* that of the batch */
    struct llama_batch batch;
    /* For each slot: libllama copies separate slots only as its next batch starts. */
    bool *awaits_copy;
    int n_vocab;
    bool is_recurrent, has_pages;
};

/* Returning false gives up the load. */
typedef bool runner_progress_fn(float progress, void *context);
/* Returning true abandons the batch. */
typedef bool runner_between_ops_fn(void *context);

/* The runner must be zero but for `settings` and `params`, and must not move. On failure
 * engine_complaints() has the reason; release the runner either way. */
int runner_load(struct runner *runner, const char *path, runner_progress_fn *progress,
                void *context);
void runner_release(struct runner *runner);
void runner_set_between_ops(struct runner *runner, runner_between_ops_fn *callback, void *context);

/* Adds tokens at consecutive positions to the next batch; the last `n_outputs` give an output.
 * A batch's slots are of one pool. */
void runner_add(struct runner *runner, int slot, int position, const int32_t *tokens, int n_tokens,
                int n_outputs);

/* Adds the step's parts and its filler, and gives each part's index in the batch. */
void runner_add_step(struct runner *runner, const struct step *step, const struct cache *cache,
                     int *batch_indices);
/* Once the step has been computed. */
void runner_drop_filler(struct runner *runner, const struct step *step, const struct cache *cache);
/* For every pool; NULL for none. */
void runner_set_adapter(struct runner *runner, struct llama_adapter_lora *lora);

enum outcome {
    OUTCOME_COMPUTED,
    OUTCOME_ABANDONED, /* none of the batch is cached */
    OUTCOME_FAILED,    /* engine_complaints() has the reason */
};

/* Computes the batch, and empties it. Outputs are then found by a token's index in it. */
enum outcome runner_compute(struct runner *runner);
float *runner_logits(struct runner *runner, int index);

/* The test batch is the largest that the settings allow, computed with the KV cache full, so that
 * every buffer reaches its final size. The first call fills the cache at the cost of computing
 * RUNNER_SAMPLE_TOKENS, and the second leaves it empty. */
#define RUNNER_SAMPLE_TOKENS 32
enum outcome runner_fill_cache(struct runner *runner);
enum outcome runner_test_batch(struct runner *runner);

/* A page is the cache of a run of one slot's tokens, and needs `has_pages`. This gives its
 * *len bytes, after `headroom` others, for the caller to free; or NULL. */
void *runner_save_page(struct runner *runner, int slot, int first, int n_tokens, size_t headroom,
                       size_t *len);
/* Adds it to a slot that ends where the page began. The cells must be free. */
bool runner_restore_page(struct runner *runner, int slot, const void *page, size_t len);

struct cache_engine runner_cache_engine(struct runner *runner);
