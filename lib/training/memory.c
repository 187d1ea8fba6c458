#include "lib/training/memory.h"

#include "lib/card/architecture.h"
#include "lib/common/units.h"

#define FLOAT_BYTES 4
/* The program, the engine's libraries, the graph's bookkeeping and the kernels' scratch. */
#define FIXED_BYTES (110 * MIB)
#define VOCABULARY_TOKEN_BYTES 500
/* The values, the best ones, gradients and their squares, AdamW's two moments, and a checkpoint on
 * its way to disk. */
#define PARAMETER_COPIES 10
#define SHORTEST_ROW 128
#define LOWEST_RANK 4

int run_check_model(const struct card *card, struct err *err)
{
    const struct architecture *architecture = architecture_find(card->architecture);
    if (architecture && architecture->is_trainable && card->shape.n_experts == 0)
        return 0;
    return fail_as(err, ERR_MODEL_INVALID,
                   "%s is a %s model%s, which cannot be trained" REMEDY "choose a dense %s model",
                   card->name, card->architecture, card->shape.n_experts ? " with experts" : "",
                   architecture_names(true).text);
}

struct widths {
    int64_t embedding, inner, queries, keys;
};

static struct widths widths_of(const struct model_shape *shape)
{
    return (struct widths){shape->n_embedding, shape->n_feed_forward,
                           (int64_t)shape->n_heads * shape->head_size,
                           (int64_t)shape->n_kv_heads * shape->head_size};
}

/* A quantised matrix's transpose is in Q8_0, and any other's as large as itself. */
static int64_t transposed_bytes(const struct model_shape *shape)
{
    struct widths w = widths_of(shape);
    int64_t per_layer = w.embedding * (2 * w.queries + 2 * w.keys + 3 * w.inner);
    int64_t count = shape->n_layers * per_layer + w.embedding * shape->n_vocab;
    return MAX(count * 34 / 32,
               shape->weight_bytes - (shape->tied_output ? 0 : shape->input_bytes));
}

static int64_t activation_floats(const struct model_shape *shape, const struct run_settings *run)
{
    struct widths w = widths_of(shape);
    int64_t n_tokens = run->row_tokens, attention = shape->n_heads * n_tokens;
    int64_t layer =
        4 * w.embedding + 3 * w.queries + 3 * w.keys + 3 * w.inner + attention + 7L * run->rank;
    int64_t kept =
        shape->n_layers * (run->checkpointing ? 3 * w.embedding + w.queries + w.keys : layer);
    int64_t working = 2 * (layer + attention) + 2 * n_tokens; /* the last is the mask */
    return run->batch_rows * n_tokens * (kept + working) +
           2L * run_logit_rows(run->gpu[0]) * shape->n_vocab;
}

int64_t run_memory(const struct model_shape *shape, const struct run_settings *settings)
{
    struct widths w = widths_of(shape);
    int64_t sides = 7 * w.embedding + 2 * w.queries + 2 * w.keys + 3 * w.inner;
    int64_t parameters = sides * shape->n_layers * settings->rank;
    int64_t floats = PARAMETER_COPIES * parameters + activation_floats(shape, settings);
    return FIXED_BYTES + (int64_t)shape->n_vocab * VOCABULARY_TOKEN_BYTES + shape->weight_bytes +
           transposed_bytes(shape) + FLOAT_BYTES * floats;
}

/* A step keeps as many tokens when its rows are halved. */
static bool step_down(struct run_settings *settings)
{
    if (settings->batch_rows > 1) {
        settings->batch_rows /= 2;
    } else if (!settings->checkpointing) {
        settings->checkpointing = true;
    } else if (settings->row_tokens / 2 >= SHORTEST_ROW) {
        settings->row_tokens /= 2;
        settings->rows_per_step = MIN(2 * settings->rows_per_step, 1024);
    } else if (settings->rank / 2 >= LOWEST_RANK) {
        settings->rank /= 2;
    } else {
        return false;
    }
    return true;
}

int run_fit(const struct model_shape *shape, int64_t budget_bytes, struct run_settings *settings,
            struct err *err)
{
    struct run_settings smaller = *settings;
    while (run_memory(shape, &smaller) > budget_bytes) {
        if (!step_down(&smaller))
            return fail_as(err, ERR_OUT_OF_MEMORY,
                           "training needs %s even with checkpointing, rows of %d tokens and rank "
                           "%d, and the budget is %s" REMEDY
                           "choose a smaller model, or allow more memory",
                           format_size(run_memory(shape, &smaller)).text, smaller.row_tokens,
                           smaller.rank, format_size(MAX(budget_bytes, 0)).text);
    }
    *settings = smaller;
    return 0;
}
