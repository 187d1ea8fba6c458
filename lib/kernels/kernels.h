/* Kennel's own ggml back end: vector kernels for the CPU, chosen at run time. */
#pragma once

#include <stdbool.h>

/* Registers the back end. Call it once, before a model loads. Returns the instruction set in use
 * ("AVX2"), or NULL where it stands aside: the CPU has none of ours, the engine's own kernels are
 * as good, or this ggml is not one whose back-end interface is known to match. */
const char *kernels_register(void);

/* Called between ops, on the thread that runs the graph. It may block, to let another worker have
 * the cores. Returning true abandons the graph, as ggml's abort callback does. */
typedef bool kernels_between_ops_fn(void *context);
void kernels_set_between_ops(kernels_between_ops_fn *callback, void *context);
