/* Decides which instruction set to use, if any. */
#pragma once

#include "lib/kernels/isa.h"

struct kernels_host {
    const char *setting; /* KENNEL_KERNELS, or NULL */
    const char *ggml_release;
    bool engine_has_avx512;
    const struct isa *avx2, *avx512; /* NULL where the CPU lacks it */
};

struct kernels_host kernels_detect_host(void);

/* NULL stands aside. *warning is NULL, or says why the setting was not followed. */
const struct isa *kernels_choose(const struct kernels_host *host, const char **warning);
