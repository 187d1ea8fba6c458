/* The batch scheduler over a simulated engine, which keeps a KV cache as libllama does and fails
 * the test on any use that libllama would refuse. The token that it predicts is a hash of those
 * that a sequence can see, so a wrong cell shows as a wrong reply. */
#pragma once

#include "inference/scheduler.h"

#define SIMULATED_CELLS 1024

struct simulated_cell {
    int32_t token;
    int position;
    unsigned slots; /* a bit each; 0 for a free cell */
};

struct simulated_worker {
    struct scheduler scheduler;
    struct simulated_cell cells[SIMULATED_CELLS];
    int n_computed, n_filler, n_saved, n_restored;
    int64_t now_us;
    int step_us, token_us, swapped_token_us; /* what its work takes; 0 leaves it untimed */
    bool saves_fail, restores_fail;
};

struct simulated_job {
    struct sequence sequence;
    int32_t tokens[SIMULATED_CELLS];
    int n_prompt, n_wanted;
    bool done;
};

struct cache_layout simulated_shared(int n_slots, int n_cells, int context);
struct cache_layout simulated_separate(int n_long, int context, int n_short, int short_context);

/* The worker must not move. */
void simulated_init(struct simulated_worker *worker, struct scheduler_limits limits,
                    struct cache_limits cache);
/* Prompts with the same `file` start alike. The job is not added to the scheduler. */
void simulated_job_init(struct simulated_job *job, const char *user, enum task_priority priority,
                        int file, int n_prompt, int n_wanted);
int32_t simulated_next_token(const int32_t *tokens, int n_tokens);

const struct step *simulated_plan(struct simulated_worker *worker);
/* Computes a planned step, and removes the jobs that it finishes. */
void simulated_compute(struct simulated_worker *worker, const struct step *step);
/* Plans and computes until the job is done, and returns the number of steps. */
int simulated_finish(struct simulated_worker *worker, const struct simulated_job *job);
