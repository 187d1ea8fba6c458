/* Times llama_decode(), set up as a worker sets it up. */
#include <llama.h>
#include <stdio.h>

#include "bench/kernels/bench.h"
#include "lib/common/log.h"

#define CONTEXT 8192
/* Up to this many tokens are taken for a draft, whose every token needs logits. */
#define DRAFT_MAX 16

struct step {
    struct llama_context *context;
    struct llama_batch batch;
    int n_vocabulary, n_cached, n_tokens;
};

/* Puts n_tokens after the first n_cached, dropping whatever followed those. */
static void decode(void *argument)
{
    struct step *step = argument;
    struct llama_batch *batch = &step->batch;
    llama_memory_seq_rm(llama_get_memory(step->context), 0, step->n_cached, -1);
    batch->n_tokens = step->n_tokens;
    for (int i = 0; i < step->n_tokens; i++) {
        batch->pos[i] = step->n_cached + i;
        batch->token[i] = batch->pos[i] * 7919 % step->n_vocabulary;
        batch->n_seq_id[i] = 1;
        batch->seq_id[i][0] = 0;
        batch->logits[i] = step->n_tokens <= DRAFT_MAX || i == step->n_tokens - 1;
    }
    if (llama_decode(step->context, *batch) != 0)
        die(1, "decoding %d tokens after %d failed", step->n_tokens, step->n_cached);
    llama_synchronize(step->context);
}

static void run_case(const struct bench_options *options, struct step *step, const char *text)
{
    int n_tokens = 0, n_cached = 0;
    sscanf(text, "%5d@%5d", &n_tokens, &n_cached);
    if (n_tokens < 1 || n_cached < 0 || n_tokens + n_cached > CONTEXT)
        die(2, "\"%s\" is not TOKENS[@CACHED] with at most %d in all", text, CONTEXT);
    step->n_cached = llama_memory_seq_pos_max(llama_get_memory(step->context), 0) + 1;
    step->n_tokens = n_cached - step->n_cached;
    if (step->n_tokens > 0)
        decode(step);
    step->n_cached = n_cached;
    step->n_tokens = n_tokens;
    struct bench_options repeated = *options;
    if (n_tokens <= DRAFT_MAX)
        repeated.n_runs *= 8;
    struct timing timing = bench_time(&repeated, decode, step);
    printf("%5d tokens after %5d: median %9.2f ms, best %9.2f ms, %8.1f tokens/s\n", n_tokens,
           n_cached, timing.median_ms, timing.best_ms, 1e3 * n_tokens / timing.median_ms);
}

static struct llama_context *new_context(const struct bench_options *options,
                                         struct llama_model *model)
{
    struct llama_context_params params = llama_context_default_params();
    params.n_ctx = params.n_batch = CONTEXT;
    params.n_threads = params.n_threads_batch = options->n_threads;
    params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_ENABLED;
    params.kv_unified = true;
    return llama_init_from_model(model, params);
}

void bench_model(const struct bench_options *options, const char *path, char **cases, int n_cases)
{
    struct llama_model_params params = llama_model_default_params();
    params.n_gpu_layers = 0;
    params.use_extra_bufts = !options->has_kernels;
    struct llama_model *model = llama_model_load_from_file(path, params);
    struct step step = {.context = model ? new_context(options, model) : NULL, .n_tokens = 1};
    if (!step.context)
        die(1, "cannot load %s", path);
    step.batch = llama_batch_init(CONTEXT, 0, 1);
    step.n_vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(model));
    decode(&step); /* brings the weights into memory */
    for (int i = 0; i < n_cases; i++)
        run_case(options, &step, cases[i]);
    llama_batch_free(step.batch);
    llama_free(step.context);
    llama_model_free(model);
}
