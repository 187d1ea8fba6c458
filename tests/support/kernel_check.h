/* Runs a small graph on ggml's own CPU back end and on ours, and compares the results. */
#pragma once

#include <ggml.h>

#include "lib/kernels/backend.h"

/* Empty, with room for a test's tensors. Restarts the random numbers. */
struct ggml_context *check_context(void);

/* Seeded values from -1 to 1. */
float check_random(void);
/* Rows of such values, at sizes that differ from one stretch of 16 to the next. */
struct ggml_tensor *check_tensor(struct ggml_context *context, enum ggml_type type, int64_t ne0,
                                 int64_t ne1, int64_t ne2, int64_t ne3);

/* The instruction sets that this CPU has, ended by NULL. Skips the test if there is none. */
const struct isa *const *check_isas(void);

/* Fails unless we take every op, and on each instruction set, with one thread and with three,
 * every element is within `tolerance` times the root mean square of ggml's result. NaN fails,
 * and so does touching memory past a tensor's end. Frees the context. */
void check_against_ggml(struct ggml_context *context, struct ggml_tensor *result, double tolerance);
