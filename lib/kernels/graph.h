/* Which ops we take, and running a graph of them. */
#pragma once

#include "lib/kernels/runner.h"

bool kernels_can_run(const struct ggml_tensor *op);

/* Every node must be one that kernels_can_run(). */
enum ggml_status kernels_run_graph(struct runner *runner, struct ggml_cgraph *graph);
