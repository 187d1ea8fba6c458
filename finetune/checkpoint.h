/* All that a run needs to go on exactly. Rows depend only on the seed and the step, so there is no
 * generator's state to keep. */
#pragma once

#include "finetune/optimizer.h"

/* As of the last whole step. */
struct run_tally {
    int64_t step, tokens, elapsed_ms;
    int64_t history_bytes;
    double smooth_loss;
};

/* How the checks have gone; see check.h. {0} before the first. */
struct check_record {
    int64_t last_step, last_tokens; /* of the last check */
    double last_progress;
    double peak; /* the highest score */
    int64_t peak_tokens, n_since_peak;
    int64_t best_step; /* whose values are kept */
};

struct checkpoint {
    uint64_t identity; /* of the model and the settings, which must not change under a run */
    struct run_tally *tally;
    struct optimizer *optimizer;
    struct check_record *record;
    float *best_values;
};

int checkpoint_write(const struct checkpoint *checkpoint, const char *path, struct err *err);
/* Changes nothing if there is no such file. */
int checkpoint_read(const struct checkpoint *checkpoint, const char *path, struct err *err);
