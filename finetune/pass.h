/* Runs rows forward and backward on a device. */
#pragma once

#include "finetune/lora.h"
#include "finetune/row.h"

/* Asked between ops on the CPU. It may block; true abandons the row. */
typedef bool pass_stop_fn(void *context);

struct pass_options {
    ggml_backend_t gpu; /* the one that the base is on, or NULL */
    int threads;
    int row_tokens; /* memory for a row so long is set aside at once; 0 waits for the first row */
    bool checkpointing;
    pass_stop_fn *should_stop; /* may be NULL */
    void *context;
};

struct pass;

/* The base and the adapter must outlive the pass. */
struct pass *pass_new(const struct base *base, const struct lora *lora,
                      const struct pass_options *options, struct err *err);
void pass_free(struct pass *pass);

/* Takes the adapter's present values, and zeroes the gradients. */
void pass_begin(struct pass *pass);
/* Adds to the gradients, and to *loss, those of a row in which some token has weight. Returns 1 if
 * it was abandoned, after which the gradients mean nothing. */
int pass_run(struct pass *pass, const struct row *row, struct row_loss *loss, struct err *err);
/* The gradients of the losses' total since pass_begin(), laid out as the adapter's values. */
void pass_read_gradients(const struct pass *pass, float *out);
