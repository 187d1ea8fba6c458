/* The engine's GPUs, by the ids of the device report. */
#pragma once

#include "lib/common/err.h"

#include <ggml-backend.h>

/* Needs engine_start(true). ERR_NOT_FOUND names the GPUs that the engine does see. */
ggml_backend_dev_t engine_find_gpu(const char *id, struct err *err);
