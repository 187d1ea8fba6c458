/* All that a run needs to go on exactly. Rows depend only on the seed and the step, so there is no
 * generator's state to keep. */
#pragma once

#include "finetune/optimizer.h"
#include "lib/common/err.h"

/* As of the last whole step. */
struct run_tally {
    int64_t step, tokens, elapsed_ms;
    int64_t history_bytes;
    double smooth_loss;
};

struct checkpoint {
    uint64_t identity; /* of the model and the settings, which must not change under a run */
    struct run_tally *tally;
    float *values;
    struct optimizer *optimizer;
};

int checkpoint_write(const struct checkpoint *checkpoint, const char *path, struct err *err);
/* Changes nothing if there is no such file. */
int checkpoint_read(const struct checkpoint *checkpoint, const char *path, struct err *err);
