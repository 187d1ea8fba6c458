#include "inference/block.h"

/* In tokens: the step that a column would need for itself, less its filler. The replies that want
 * one token each will share a step anyway, so they gain nothing from a higher block. */
static int gain_of(struct block_column column, int height, int tokens_per_step)
{
    bool is_served = column.n_wanted > (height > 1) && column.n_wanted <= height;
    return (is_served ? tokens_per_step + 1 : 0) - MAX(height - column.n_wanted, 0);
}

struct choice_of_block {
    struct block block;
    int gain;
};

/* Takes columns on one side, up to where the gain is greatest. */
static void widen(const struct block_column *columns, int n_columns, int direction,
                  struct block_costs costs, struct choice_of_block *best)
{
    struct choice_of_block trial = *best;
    struct block *block = &trial.block;
    int most_tokens = block->height > 1 ? MIN(costs.chunk, costs.most_tokens) : costs.most_tokens;
    int at = direction < 0 ? block->first_slot - 1 : block->first_slot + block->width;
    for (; at >= 0 && at < n_columns && columns[at].room >= block->height; at += direction) {
        if (++block->width * block->height > most_tokens)
            return;
        block->first_slot = MIN(block->first_slot, at);
        trial.gain += gain_of(columns[at], block->height, costs.tokens_per_step);
        if (trial.gain > best->gain)
            *best = trial;
    }
}

struct block block_choose(const struct block_column *columns, int n_columns, int leader,
                          struct block_costs costs)
{
    int least = columns[leader].n_wanted;
    struct choice_of_block best = {{leader, 1, least}};
    for (int i = 0; i < n_columns; i++) {
        int height = columns[i].n_wanted;
        bool is_higher = least > 1 && height > least && height <= columns[leader].room;
        if (i != leader && !is_higher)
            continue;
        struct choice_of_block trial = {{leader, 1, height}, least - height};
        widen(columns, n_columns, -1, costs, &trial);
        widen(columns, n_columns, 1, costs, &trial);
        if (trial.gain > best.gain)
            best = trial;
    }
    return best.block;
}

int block_most_height(const struct block_column *columns, struct block block,
                      struct block_costs costs)
{
    int height = costs.most_tokens / block.width;
    if (block.width > 1)
        height = MIN(height, block.height + costs.tokens_per_step / 2 / (block.width - 1));
    for (int i = 0; i < block.width; i++)
        height = MIN(height, columns[block.first_slot + i].room);
    return MAX(height, block.height);
}
