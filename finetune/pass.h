/* Runs rows forward and backward on a device. */
#pragma once

#include "finetune/lora.h"
#include "finetune/optimizer.h"
#include "finetune/row.h"

/* Asked between ops on the CPU. It may block; true abandons the row. */
typedef bool pass_stop_fn(void *context);

struct pass_options {
    ggml_backend_t gpu; /* the one that the base is on, or NULL */
    int threads;
    /* Memory for so many rows so long is set aside at once; 0 waits for the first. */
    int batch_rows, row_tokens;
    bool checkpointing;
    pass_stop_fn *should_stop; /* may be NULL */
    void *context;
};

struct pass;

/* The base, the adapter's layout and the optimiser's values and gradients must outlive the pass. */
struct pass *pass_new(const struct base *base, const struct lora *lora,
                      const struct optimizer *optimizer, const struct pass_options *options,
                      struct err *err);
void pass_free(struct pass *pass);

/* Adds to the gradients, and to *loss, those of up to RUN_MAX_BATCH_ROWS rows, in which some token
 * has weight. Returns 1 if it was abandoned, after which the gradients mean nothing. */
int pass_run(struct pass *pass, const struct row *rows, int n_rows, struct row_loss *loss,
             struct err *err);
/* Goes only forward, and sets is_right[i] for each token with weight: whether its target is the
 * likeliest. Returns as pass_run() does. */
int pass_try(struct pass *pass, const struct row *row, bool *is_right, struct err *err);
