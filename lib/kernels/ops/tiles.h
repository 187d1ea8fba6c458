/* Groups a batch's tokens into tiles for attention, and notes which cells of the cache each sees.
 *
 * One cache holds many sequences, so a token sees few of its cells. Every layer has the same mask,
 * which is therefore read once for the whole graph. */
#pragma once

#include "lib/kernels/runner.h"

/* Consecutive tokens of one stream (dimension 3) that see much the same cells. */
struct tile {
    int stream, first_token, n_tokens, n_visible;
    const uint64_t *visible;  /* a bit a cell: some token sees it */
    const uint64_t *unmasked; /* every token's mask is 0 there */
};

struct tiling {
    int tokens_max, n_tiles;
    struct tile tiles[];
};

/* `op` is a FLASH_ATTN_EXT. The result lasts until the next call; NULL when memory is short. */
const struct tiling *kernels_tile_tokens(struct runner *runner, const struct ggml_tensor *op,
                                         int tokens_max);

/* Lists `count` of a tile's visible cells, after skipping some. */
void kernels_list_cells(const struct tile *tile, int skip, int count, int32_t *cells);
