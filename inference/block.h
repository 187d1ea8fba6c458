/* Which separate slots to compute together. The engine computes in one step only a *block*: slots
 * that lie side by side, with the same number of tokens in each. Filler tokens, which are forgotten
 * afterwards, make up the rest, as long as they cost less than the steps that they save. */
#pragma once

#include "lib/common/base.h"

struct block {
    int first_slot, width, height;
};

struct block_column {
    int n_wanted; /* the tokens that its sequence could be given now; 0 for an idle slot */
    int room;     /* the most that it can take, filler included */
};

struct block_costs {
    int tokens_per_step; /* pace_tokens_per_step() */
    int most_tokens;     /* in a block of one token's height */
    int chunk;           /* in a higher one, unless the leader alone wants more */
};

/* The block that gives the column `leader` all that it wants, and saves the most time. */
struct block block_choose(const struct block_column *columns, int n_columns, int leader,
                          struct block_costs costs);
/* How high the block may become for the sake of drafts. */
int block_most_height(const struct block_column *columns, struct block block,
                      struct block_costs costs);
