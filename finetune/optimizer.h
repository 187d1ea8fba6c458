/* AdamW (Loshchilov and Hutter, 2019) with clipping, and its schedule. All that it changes stays on
 * the device that computes. */
#pragma once

#include "lib/common/err.h"

#include <ggml-backend.h>

struct optimizer {
    /* Each is laid out as the adapter's values. Passes add to the gradients. */
    struct ggml_tensor *values, *gradients, *means, *squares;

    struct ggml_context *tensors;
    ggml_backend_buffer_t buffer;
    ggml_backend_t backend, cpu;
    struct ggml_tensor *factor, *settings, *sum_of_squares;
    struct ggml_cgraph *measure, *update;
};

/* Starts from a copy of the values. `gpu` is NULL for the CPU. Release it after a failure too. */
int optimizer_init(struct optimizer *optimizer, const float *values, size_t count,
                   ggml_backend_t gpu, struct err *err);
void optimizer_release(struct optimizer *optimizer);

void optimizer_zero_gradients(struct optimizer *optimizer);

struct optimizer_update {
    int step; /* from 1 */
    double learning_rate;
    double gradient_scale; /* makes the gradients those of the mean loss */
};

/* Returns the gradients' norm before clipping. If that is not finite, the step has failed. */
double optimizer_step(struct optimizer *optimizer, struct optimizer_update update);

/* The share of the peak learning rate for a step, which begins `progress` of the way through. */
double optimizer_schedule(int step, double progress);
