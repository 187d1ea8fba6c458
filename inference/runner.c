#include "inference/runner.h"

#include "lib/engine/engine.h"
#include "lib/kernels/kernels.h"

#include <math.h>

int runner_load(struct runner *runner, const char *path, runner_progress_fn *progress,
                void *context)
{
    engine_forget_complaints();
    kernels_set_gpus(runner->params.devices, runner->settings.n_gpus);
    runner->params.model.progress_callback = progress;
    runner->params.model.progress_callback_user_data = context;
    runner->model = llama_model_load_from_file(path, runner->params.model);
    if (!runner->model)
        return -1;
    engine_forget_complaints();
    runner->context = llama_init_from_model(runner->model, runner->params.context);
    if (!runner->context)
        return -1;
    /* The engine lowers a batch that is longer than its cache. */
    struct load_settings *settings = &runner->settings;
    settings->micro_batch = MIN(settings->micro_batch, (int)llama_n_ubatch(runner->context));
    settings->max_outputs = MIN(settings->max_outputs, settings->micro_batch);
    runner->batch = llama_batch_init(settings->micro_batch, 0, 1);
    runner->n_vocab = llama_vocab_n_tokens(llama_model_get_vocab(runner->model));
    runner->is_recurrent =
        llama_model_is_recurrent(runner->model) || llama_model_is_hybrid(runner->model);
    return 0;
}

void runner_release(struct runner *runner)
{
    llama_batch_free(runner->batch);
    llama_free(runner->context);
    llama_model_free(runner->model);
    *runner = (struct runner){0};
}

void runner_set_between_ops(struct runner *runner, runner_between_ops_fn *callback, void *context)
{
    llama_set_abort_callback(runner->context, callback, context);
    kernels_set_between_ops(callback, context);
}

void runner_add(struct runner *runner, int slot, int position, const int32_t *tokens, int n_tokens,
                int n_outputs)
{
    struct llama_batch *batch = &runner->batch;
    if (batch->n_tokens + n_tokens > runner->settings.micro_batch)
        BUG("a batch is past its %d tokens", runner->settings.micro_batch);
    for (int i = 0; i < n_tokens; i++) {
        int at = batch->n_tokens++;
        batch->token[at] = tokens[i];
        batch->pos[at] = position + i;
        batch->n_seq_id[at] = 1;
        batch->seq_id[at][0] = slot;
        batch->logits[at] = (int8_t)(i >= n_tokens - n_outputs);
    }
}

enum outcome runner_compute(struct runner *runner)
{
    engine_forget_complaints();
    int rc = llama_get_memory(runner->context) ? llama_decode(runner->context, runner->batch)
                                               : llama_encode(runner->context, runner->batch);
    runner->batch.n_tokens = 0;
    if (rc != 0)
        return rc == 2 ? OUTCOME_ABANDONED : OUTCOME_FAILED;
    llama_synchronize(runner->context);
    return OUTCOME_COMPUTED;
}

float *runner_logits(struct runner *runner, int index)
{
    float *logits = llama_get_logits_ith(runner->context, index);
    if (!logits)
        BUG("token %d of the batch has no logits", index);
    return logits;
}

static llama_memory_t memory_of(void *runner)
{
    return llama_get_memory(((struct runner *)runner)->context);
}

static void trim(void *runner, int slot, int n_kept)
{
    if (!llama_memory_seq_rm(memory_of(runner), slot, n_kept ? n_kept : -1, -1))
        BUG("the engine cannot cut a sequence to %d tokens", n_kept);
}

static void share(void *runner, int from, int to, int n_tokens)
{
    llama_memory_seq_cp(memory_of(runner), from, to, 0, n_tokens);
}

static size_t state_bytes(void *runner, int slot)
{
    return llama_state_seq_get_size(((struct runner *)runner)->context, slot);
}

static bool save(void *runner, int slot, void *state, size_t bytes)
{
    return llama_state_seq_get_data(((struct runner *)runner)->context, state, bytes, slot) ==
           bytes;
}

static bool restore(void *runner, int slot, const void *state, size_t bytes)
{
    if (llama_state_seq_set_data(((struct runner *)runner)->context, state, bytes, slot))
        return true;
    trim(runner, slot, 0);
    return false;
}

struct cache_engine runner_cache_engine(struct runner *runner)
{
    return (struct cache_engine){runner, trim, share, state_bytes, save, restore};
}

static enum outcome compute_any_tokens(struct runner *runner, int position, int n_tokens,
                                       int n_outputs)
{
    if (runner->settings.embedding)
        n_outputs = n_tokens;
    for (int i = 0; i < n_tokens; i++) {
        int32_t token = (int32_t)(i * INT64_C(7919) % runner->n_vocab);
        runner_add(runner, 0, position + i, &token, 1, i >= n_tokens - n_outputs);
    }
    return runner_compute(runner);
}

struct filler {
    void *state;
    size_t bytes; /* 0 if it could not be saved */
    int n_cells;
};

static struct filler save_filler(struct runner *runner, int n_cells)
{
    struct filler filler = {.bytes = state_bytes(runner, 0), .n_cells = n_cells};
    filler.state = xmalloc(filler.bytes);
    if (!save(runner, 0, filler.state, filler.bytes))
        filler.bytes = 0;
    return filler;
}

/* Each copy is restored into slot 0 and then kept by slot 1, which a unified cache has whatever
 * `parallel` is. Returns how many of the `n_cells` it took. */
static int add_copies(struct runner *runner, const struct filler *filler, int n_cells)
{
    int n_taken = 0;
    while (filler->bytes > 0 && n_taken + filler->n_cells <= n_cells &&
           restore(runner, 0, filler->state, filler->bytes)) {
        share(runner, 0, 1, runner->settings.context);
        n_taken += filler->n_cells;
    }
    return n_taken;
}

/* Each copy costs a walk over the whole cache, so most are copies of a run of copies. That run is
 * smaller than the attention mask, whose memory is not yet in use. */
static void copy_until_full(struct runner *runner, const struct filler *few, int n_cells)
{
    int64_t mask_bytes = (int64_t)sizeof(float) * n_cells * runner->settings.micro_batch;
    int run_len =
        (int)MIN(sqrt((double)n_cells / few->n_cells), (double)mask_bytes / (double)few->bytes);
    int n_taken = add_copies(runner, few, run_len * few->n_cells);
    if (n_taken > 0) {
        trim(runner, 0, 0);
        share(runner, 1, 0, runner->settings.context);
        struct filler run = save_filler(runner, n_taken);
        n_taken += add_copies(runner, &run, n_cells - n_taken);
        free(run.state);
    }
    add_copies(runner, few, n_cells - n_taken);
}

enum outcome runner_fill_cache(struct runner *runner)
{
    int n_cells = runner->settings.cache_tokens - runner->settings.micro_batch;
    int n_tokens = MIN(RUNNER_FILLER_TOKENS, runner->settings.micro_batch);
    if (n_cells < n_tokens || !memory_of(runner) || runner->is_recurrent)
        return OUTCOME_COMPUTED;
    enum outcome outcome = compute_any_tokens(runner, 0, n_tokens, 1);
    if (outcome != OUTCOME_COMPUTED)
        return outcome;
    struct filler few = save_filler(runner, n_tokens);
    if (few.bytes > 0)
        copy_until_full(runner, &few, n_cells);
    trim(runner, 0, 0);
    free(few.state);
    return OUTCOME_COMPUTED;
}

enum outcome runner_test_batch(struct runner *runner)
{
    const struct load_settings *settings = &runner->settings;
    int n_tokens = MIN(settings->micro_batch, settings->context);
    int position = memory_of(runner) && !runner->is_recurrent ? settings->context - n_tokens : 0;
    enum outcome outcome = compute_any_tokens(runner, position, n_tokens, settings->max_outputs);
    llama_memory_clear(memory_of(runner), false);
    return outcome;
}
