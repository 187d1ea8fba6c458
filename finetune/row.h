/* What one pass reads: a trunk of tokens, and branches that each go on from some token of it. The
 * holes of one stretch of a file thus share the work on their common prefix. */
#pragma once

#include "lib/common/base.h"

struct row_token {
    int32_t id, position;
    /* It sees the trunk's first `n_shared` tokens, and those from `branch_start` to itself. Both
     * are 0 on the trunk. */
    int32_t n_shared, branch_start;
    int32_t target; /* the token that should follow */
    float weight;   /* of its loss; at 0 it gets no logits */
};

/* {0} is empty. Release `tokens` with free(). */
struct row {
    struct row_token *tokens; /* grows by ARRAY_PUSH */
    size_t count;
};

/* Summed over tokens: the mean is total / weight. */
struct row_loss {
    double total, weight;
};
