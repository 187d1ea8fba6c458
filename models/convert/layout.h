/* Which tensor of a checkpoint becomes which tensor of the GGUF, and in what type. */
#pragma once

#include <ggml.h>

#include "models/convert/architecture.h"
#include "models/convert/safetensors.h"

struct planned_tensor {
    char name[GGML_MAX_NAME];
    const struct stored_tensor *source; /* or NULL, for one made of `values` */
    const float *values;
    int64_t n_rows, n_columns; /* a vector is one column */
    int64_t first_row;         /* in the source */
    bool is_vector;
    enum ggml_type type;
    /* ggml's llama rotates neighbouring rows of a head, where transformers rotates its halves. This
     * is the head's size for a tensor whose rows must be interleaved so, and else 0. */
    int interleaved_rows;
    /* If set, the source's rows are there twice: the second time plus the second row of this, less
     * its first. */
    const struct stored_tensor *token_types;
};

/* {0} is an empty one. It points into the figures and files that it was made from. */
struct layout {
    struct planned_tensor *tensors;
    size_t count;
};

/* Fails on a tensor that is missing, left over, or of another shape than config.json says. Release
 * the layout after a failure too. */
int layout_plan(struct layout *layout, const struct hyperparameters *figures,
                const struct safetensors *files, enum ggml_type matrix_type, struct err *err);
void layout_release(struct layout *layout);
