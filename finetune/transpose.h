/* Transposed copies of frozen matrices. That of a quantised one is quantised again, along its new
 * rows, to Q8_0: the error is under 1%, and touches only gradients. */
#pragma once

#include <ggml.h>

/* A tensor for the transpose, without data. */
struct ggml_tensor *transpose_new(struct ggml_context *context, const struct ggml_tensor *weights);
/* `rows` is the data of `weights`, in host memory. */
void transpose_fill(struct ggml_tensor *transposed, const struct ggml_tensor *weights,
                    const char *rows);

/* `count` is a whole number of the type's blocks. */
void transpose_read_floats(enum ggml_type type, const void *in, float *out, int64_t count);
