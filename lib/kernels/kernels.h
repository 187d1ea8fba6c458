/* Kennel's own ggml back end: vector kernels for the CPU, chosen at run time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Registers the back end. Call it before a model loads; later calls repeat the first answer.
 * Returns the instruction set in use ("AVX2" or "AVX-512"), or NULL where it stands aside: the CPU
 * has none of ours, the engine's own kernels are as good, or this ggml is not one whose back-end
 * interface is known to match. KENNEL_KERNELS=off|avx2|avx512 overrides the choice.
 *
 * Load models with use_extra_bufts off: weights that ggml repacks are out of our reach. */
const char *kernels_register(void);

/* Called between ops and within long ones, on the thread that runs the graph: as a graph starts,
 * and then at most once in 100 microseconds. It may block, to let another worker have the cores;
 * the back end's other threads then sleep too. Returning true abandons the graph, as ggml's abort
 * callback does. */
typedef bool kernels_between_ops_fn(void *context);
void kernels_set_between_ops(kernels_between_ops_fn *callback, void *context);

/* In a rehearsal, products take and touch the memory that they would, and give zeros. That is
 * enough to show that a batch fits, at a small part of its cost. */
void kernels_set_rehearsal(bool is_on);

/* Names the GPUs that the model uses, before its context is made. They then keep the large batches
 * that ggml sends them from layers in host memory. The array is copied. */
struct ggml_backend_device;
void kernels_set_gpus(struct ggml_backend_device *const *devices, size_t count);
