/* For ops that make each row of the result apart from the others. */
#pragma once

#include "lib/kernels/ops/ops.h"

typedef void one_row_fn(const struct isa *isa, const struct ggml_tensor *op, struct row_index at);

/* Calls run_row for every row of `shape`. */
void kernels_for_each_row(struct runner *runner, const struct ggml_tensor *op,
                          const struct ggml_tensor *shape, one_row_fn *run_row);

/* Makes kernels_NAME of accepts_NAME() and NAME_row(). `shape` may mention `op`. */
#define DEFINE_HANDLER(name, shape)                                                                \
    static void run_##name(struct runner *runner, const struct ggml_tensor *op)                    \
    {                                                                                              \
        kernels_for_each_row(runner, op, shape, name##_row);                                       \
    }                                                                                              \
    const struct op_handler kernels_##name = {accepts_##name, run_##name}
