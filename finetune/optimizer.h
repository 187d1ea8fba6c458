/* AdamW (Loshchilov and Hutter, 2019) with clipping, and its schedule. */
#pragma once

#include "lib/common/base.h"

struct optimizer {
    float *gradients; /* the caller's to fill before each step */
    float *means, *squares;
    size_t count;
};

struct optimizer optimizer_new(size_t count);
void optimizer_release(struct optimizer *optimizer);

struct optimizer_update {
    int step; /* from 1 */
    double learning_rate;
    double gradient_scale; /* makes the gradients those of the mean loss */
};

/* Returns the gradients' norm before clipping. If that is not finite, nothing has changed. */
double optimizer_step(struct optimizer *optimizer, float *values, struct optimizer_update update);

/* The share of the peak learning rate for a step, which begins `progress` of the way through. */
double optimizer_schedule(int step, double progress);
