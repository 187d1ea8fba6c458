/* The back end apart from ggml's registry, for running one instruction set beside another. */
#pragma once

#include <ggml-backend.h>

#include "lib/kernels/isa.h"

/* Starts with one thread. Release with ggml_backend_free(). */
ggml_backend_t kernels_backend_new(const struct isa *isa);
void kernels_backend_set_threads(ggml_backend_t backend, int n_threads);
