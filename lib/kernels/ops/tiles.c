#include "lib/kernels/ops/tiles.h"

/* A token joins a tile if that wastes no more than this many cells, or a quarter of them. */
#define WASTED_CELLS_MAX 64

/* A pair of bitmaps, `visible` and then `unmasked`, each of n_words. */
static void read_mask(const struct runner *runner, const struct ggml_tensor *op, int stream,
                      int token, uint64_t *bitmaps, size_t n_words)
{
    const struct ggml_tensor *mask = op->src[3];
    int64_t n_cells = op->src[1]->ne[1];
    memset(bitmaps, mask ? 0 : 0xff, 2 * n_words * sizeof(*bitmaps));
    if (mask)
        runner->isa->scan_mask(row_at(mask, (struct row_index){token, 0, stream % mask->ne[3]}),
                               n_cells, bitmaps, bitmaps + n_words);
    else if (n_cells % 64 != 0)
        bitmaps[n_words - 1] >>= 64 - n_cells % 64;
}

static int count_either(const uint64_t *a, const uint64_t *b, size_t n_words)
{
    int count = 0;
    for (size_t i = 0; i < n_words; i++) {
        uint64_t word = a[i] | b[i];
        count += word == 0 ? 0 : word == UINT64_MAX ? 64 : __builtin_popcountll(word);
    }
    return count;
}

/* The token's bitmaps come straight after the tile's. */
static bool try_to_join(struct tile *tile, uint64_t *token, int n_visible, size_t n_words)
{
    uint64_t *bitmaps = token - 2 * n_words;
    int n_together = count_either(bitmaps, token, n_words);
    if (n_together - MIN(n_visible, tile->n_visible) > MAX(WASTED_CELLS_MAX, n_together / 4))
        return false;
    for (size_t i = 0; i < n_words; i++) {
        bitmaps[i] |= token[i];
        bitmaps[n_words + i] &= token[n_words + i];
    }
    tile->n_tokens++;
    tile->n_visible = n_together;
    return true;
}

static void fill_tiling(const struct runner *runner, const struct ggml_tensor *op,
                        struct tiling *tiling, uint64_t *bitmaps, size_t n_words)
{
    for (int stream = 0; stream < op->ne[3]; stream++) {
        struct tile *open = NULL;
        for (int token = 0; token < op->ne[2]; token++) {
            read_mask(runner, op, stream, token, bitmaps, n_words);
            int n_visible = count_either(bitmaps, bitmaps, n_words);
            if (open && open->n_tokens < tiling->tokens_max &&
                try_to_join(open, bitmaps, n_visible, n_words))
                continue;
            open = &tiling->tiles[tiling->n_tiles++];
            *open = (struct tile){stream, token, 1, n_visible, bitmaps, bitmaps + n_words};
            bitmaps += 2 * n_words;
        }
    }
}

static bool same_mask(const struct ggml_tensor *a, const struct ggml_tensor *b)
{
    return a->src[3] == b->src[3] && a->src[1]->ne[1] == b->src[1]->ne[1] && a->ne[2] == b->ne[2] &&
           a->ne[3] == b->ne[3];
}

const struct tiling *kernels_tile_tokens(struct runner *runner, const struct ggml_tensor *op,
                                         int tokens_max)
{
    struct scratch *scratch = &runner->scratch[SCRATCH_TILES];
    struct tiling *tiling = scratch->memory;
    if (scratch->filled_by && same_mask(op, scratch->filled_by) && tiling->tokens_max == tokens_max)
        return tiling;
    size_t n_tokens = op->ne[2] * op->ne[3], n_words = DIV_UP(op->src[1]->ne[1], 64);
    size_t token_size = sizeof(struct tile) + 2 * n_words * sizeof(uint64_t);
    tiling = kernels_scratch(runner, SCRATCH_TILES, sizeof(*tiling) + n_tokens * token_size);
    if (!tiling)
        return NULL;
    *tiling = (struct tiling){.tokens_max = tokens_max};
    fill_tiling(runner, op, tiling, (uint64_t *)(tiling->tiles + n_tokens), n_words);
    scratch->filled_by = op;
    scratch->source = op->src[3];
    return tiling;
}

void kernels_list_cells(const struct tile *tile, int skip, int count, int32_t *cells)
{
    for (int i = 0, n = -skip; n < count; i++) {
        uint64_t word = tile->visible[i];
        if (word == UINT64_MAX && n + 64 <= 0) {
            n += 64;
        } else if (word == UINT64_MAX && n >= 0 && n + 64 <= count) {
            for (int bit = 0; bit < 64; bit++)
                cells[n + bit] = 64 * i + bit;
            n += 64;
        } else {
            for (; word && n < count; word &= word - 1, n++)
                if (n >= 0)
                    cells[n] = 64 * i + __builtin_ctzll(word);
        }
    }
}
