/* Whether a model can be trained, and the memory that it takes, from its card alone. */
#pragma once

#include "lib/card/card.h"
#include "lib/training/run.h"

/* The most tokens whose logits are in memory at once. */
#define RUN_CPU_LOGIT_ROWS 128
static inline int run_logit_rows(bool on_gpu)
{
    return on_gpu ? 4 * RUN_CPU_LOGIT_ROWS : RUN_CPU_LOGIT_ROWS;
}

/* ERR_MODEL_INVALID unless it is dense, and its architecture can be trained. */
int run_check_model(const struct card *card, struct err *err);

/* The peak on the device that computes, the base's weights included. */
int64_t run_memory(const struct model_shape *shape, const struct run_settings *settings);

/* Changes the settings until they fit: fewer rows at once, then checkpointing, shorter rows and a
 * lower rank. If nothing does, it leaves them alone and fails with ERR_OUT_OF_MEMORY and the
 * figures. */
int run_fit(const struct model_shape *shape, int64_t budget_bytes, struct run_settings *settings,
            struct err *err);
