/* The ops, each of which cuts its tensors into tasks for the inner kernels. */
#pragma once

#include "lib/kernels/runner.h"

struct op_handler {
    /* Looks at types, shapes and parameters only: the tensors may have no memory yet. */
    bool (*accepts)(const struct ggml_tensor *op);
    /* The result is not empty. */
    void (*run)(struct runner *runner, const struct ggml_tensor *op);
};

extern const struct op_handler kernels_product, kernels_attention, kernels_rope;
extern const struct op_handler kernels_arithmetic, kernels_glu, kernels_map, kernels_routing;
extern const struct op_handler kernels_copy, kernels_get_rows, kernels_set_rows;
extern const struct op_handler kernels_outer_product, kernels_soft_max, kernels_gradient;
