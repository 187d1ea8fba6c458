/* The adapter's parameters, as one array. A projection's output gains B(Ax). Both matrices are kept
 * with their long side first, A as [in, rank] and B as [out, rank], which suits the gradients. */
#pragma once

#include "finetune/base.h"

/* Indexes of floats. */
struct lora_place {
    size_t a, b;
};

struct lora {
    int rank;
    struct lora_place (*places)[N_PROJECTIONS]; /* by layer */
    float *values;
    size_t n_values;
};

/* A is random and B is zero, so the adapter starts by changing nothing. */
struct lora lora_new(const struct base *base, int rank, uint64_t seed);
void lora_release(struct lora *lora);

/* Publishes the GGUF that libllama loads. */
int lora_write(const struct lora *lora, const struct base *base, const char *base_name,
               enum adapter_task task, const char *path, struct err *err);
