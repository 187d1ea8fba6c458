/* How far a run is through its budget, and how long the rest will take. */
#pragma once

#include "finetune/checkpoint.h"
#include "lib/training/run.h"

/* Under a budget of time, a run reads its files no more often than this, so that a small code base
 * gets the whole schedule before it is learnt by heart. */
#define PACE_MAX_READINGS 8

struct budget {
    const struct run_settings *settings;
    int64_t reading_tokens; /* the tokens of rows that read the files once */
};

/* From 0 to 1, which is the end. */
double pace_progress(struct budget budget, const struct run_tally *tally);
/* The mean time of a step, with this one counted in. Recent ones count most, since the machine's
 * load changes. `n_steps` is how many this process has timed, this one included. */
double pace_step_ms(double mean_ms, int64_t n_steps, int64_t last_ms);
/* Sets the status's progress, steps and ETA. `step_ms` is 0 while it is unknown. */
void pace_estimate(struct budget budget, const struct run_tally *tally, double step_ms,
                   struct run_status *status);
