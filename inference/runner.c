#include "inference/runner.h"

#include "lib/common/clock.h"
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
    struct load_settings *settings = &runner->settings;
    runner->layout = load_settings_layout(settings);
    runner->is_recurrent =
        llama_model_is_recurrent(runner->model) || llama_model_is_hybrid(runner->model);
    runner->has_pages =
        settings->n_gpus == 0 && !settings->embedding && !runner->layout.separate &&
        !runner->is_recurrent && llama_model_n_swa(runner->model) == 0 &&
        runner->layout.n_slots < MIN(settings->micro_batch, (int)llama_max_parallel_sequences());
    runner->params.contexts[0].n_seq_max += runner->has_pages; /* see spare_slot() */
    runner->awaits_copy = xcalloc(runner->layout.n_slots, sizeof *runner->awaits_copy);
    for (int i = runner->layout.n_pools - 1; i >= 0; i--) {
        runner->context = runner->contexts[i] =
            llama_init_from_model(runner->model, runner->params.contexts[i]);
        if (!runner->context)
            return -1;
        /* The engine lowers a batch that is longer than its cache. */
        settings->micro_batch = MIN(settings->micro_batch, (int)llama_n_ubatch(runner->context));
    }
    settings->max_outputs = MIN(settings->max_outputs, settings->micro_batch);
    runner->batch = llama_batch_init(settings->micro_batch, 0, 1);
    runner->n_vocab = llama_vocab_n_tokens(llama_model_get_vocab(runner->model));
    return 0;
}

void runner_release(struct runner *runner)
{
    llama_batch_free(runner->batch);
    for (int i = 0; i < MAX_SLOT_POOLS; i++)
        llama_free(runner->contexts[i]);
    free(runner->awaits_copy);
    llama_model_free(runner->model);
    *runner = (struct runner){0};
}

void runner_set_between_ops(struct runner *runner, runner_between_ops_fn *callback, void *context)
{
    for (int i = 0; i < runner->layout.n_pools; i++)
        llama_set_abort_callback(runner->contexts[i], callback, context);
    kernels_set_between_ops(callback, context);
}

void runner_set_adapter(struct runner *runner, struct llama_adapter_lora *lora)
{
    float scale = 1;
    for (int i = 0; i < runner->layout.n_pools; i++)
        llama_set_adapters_lora(runner->contexts[i], &lora, lora ? 1 : 0, &scale);
}

/* A slot as libllama knows it. */
struct engine_slot {
    struct llama_context *context;
    llama_memory_t memory;
    llama_seq_id id;
};

static struct engine_slot engine_slot(const struct runner *runner, int slot)
{
    int pool = cache_layout_pool_of(&runner->layout, slot);
    struct llama_context *context = runner->contexts[pool];
    return (struct engine_slot){context, llama_get_memory(context),
                                slot - runner->layout.pools[pool].first_slot};
}

void runner_add(struct runner *runner, int slot, int position, const int32_t *tokens, int n_tokens,
                int n_outputs)
{
    struct llama_batch *batch = &runner->batch;
    if (batch->n_tokens + n_tokens > runner->settings.micro_batch)
        BUG("a batch is past its %d tokens", runner->settings.micro_batch);
    struct engine_slot place = engine_slot(runner, slot);
    runner->context = place.context;
    for (int i = 0; i < n_tokens; i++) {
        int at = batch->n_tokens++;
        batch->token[at] = tokens[i];
        batch->pos[at] = position + i;
        batch->n_seq_id[at] = 1;
        batch->seq_id[at][0] = place.id;
        batch->logits[at] = (int8_t)(i >= n_tokens - n_outputs);
    }
}

static void add_part(struct runner *runner, const struct step_part *part, const struct cache *cache,
                     int *batch_index)
{
    int slot = part->sequence->slot;
    *batch_index = runner->batch.n_tokens;
    runner_add(runner, slot, part->position, cache->slots[slot].text.tokens + part->position,
               part->n_tokens, part->n_outputs);
}

/* libllama makes one pass of a block only if it comes in the order of its slots. */
void runner_add_step(struct runner *runner, const struct step *step, const struct cache *cache,
                     int *batch_indices)
{
    const struct block *block = &step->block;
    for (int i = 0; i < step->n_parts && block->width == 0; i++)
        add_part(runner, &step->parts[i], cache, &batch_indices[i]);
    for (int slot = block->first_slot; slot < block->first_slot + block->width; slot++) {
        int end = runner->batch.n_tokens + block->height;
        for (int i = 0; i < step->n_parts; i++) {
            if (step->parts[i].sequence->slot == slot)
                add_part(runner, &step->parts[i], cache, &batch_indices[i]);
        }
        for (int position = cache->slots[slot].text.n_tokens; runner->batch.n_tokens < end;)
            runner_add(runner, slot, position++, &(int32_t){0}, 1, 0);
    }
}

void runner_drop_filler(struct runner *runner, const struct step *step, const struct cache *cache)
{
    const struct block *block = &step->block;
    for (int slot = block->first_slot; slot < block->first_slot + block->width; slot++) {
        struct engine_slot place = engine_slot(runner, slot);
        int n_tokens = cache->slots[slot].text.n_tokens;
        if (llama_memory_seq_pos_max(place.memory, place.id) >= n_tokens)
            llama_memory_seq_rm(place.memory, place.id, n_tokens, -1);
    }
}

enum outcome runner_compute(struct runner *runner)
{
    engine_forget_complaints();
    int rc = llama_get_memory(runner->context) ? llama_decode(runner->context, runner->batch)
                                               : llama_encode(runner->context, runner->batch);
    runner->batch.n_tokens = 0;
    for (int slot = 0; slot < runner->layout.n_slots; slot++)
        runner->awaits_copy[slot] &= engine_slot(runner, slot).context != runner->context;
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

static void trim(void *runner, int slot, int n_kept)
{
    struct engine_slot place = engine_slot(runner, slot);
    if (!llama_memory_seq_rm(place.memory, place.id, n_kept ? n_kept : -1, -1))
        BUG("the engine cannot cut a sequence to %d tokens", n_kept);
}

static void share(void *context, int from, int to, int n_tokens)
{
    struct runner *runner = context;
    struct engine_slot source = engine_slot(runner, from), target = engine_slot(runner, to);
    if (!runner->layout.separate) {
        llama_memory_seq_cp(source.memory, source.id, target.id, 0, n_tokens);
        return;
    }
    llama_memory_seq_cp(source.memory, source.id, target.id, -1, -1);
    runner->awaits_copy[from] = runner->awaits_copy[to] = true;
    if (llama_memory_seq_pos_max(target.memory, target.id) >= n_tokens)
        trim(runner, to, n_tokens);
}

static size_t state_bytes(void *runner, int slot)
{
    struct engine_slot place = engine_slot(runner, slot);
    return llama_state_seq_get_size(place.context, place.id);
}

static int64_t save(void *context, int slot, void *state, size_t bytes)
{
    struct runner *runner = context;
    struct engine_slot place = engine_slot(runner, slot);
    int64_t began_us = monotonic_us();
    bool saved = !runner->awaits_copy[slot] &&
                 llama_state_seq_get_data(place.context, state, bytes, place.id) == bytes;
    return saved ? monotonic_us() - began_us : -1;
}

static int64_t restore(void *context, int slot, const void *state, size_t bytes)
{
    struct runner *runner = context;
    struct engine_slot place = engine_slot(runner, slot);
    int64_t began_us = monotonic_us();
    if (!runner->awaits_copy[slot] &&
        llama_state_seq_set_data(place.context, state, bytes, place.id))
        return monotonic_us() - began_us;
    trim(runner, slot, 0);
    return -1;
}

struct cache_engine runner_cache_engine(struct runner *runner)
{
    return (struct cache_engine){runner, trim, share, state_bytes, save, restore};
}

/* libllama saves and restores only whole sequences, so a page passes through a spare one. */
static struct engine_slot spare_slot(const struct runner *runner)
{
    struct engine_slot place = engine_slot(runner, 0);
    place.id = runner->layout.n_slots;
    return place;
}

void *runner_save_page(struct runner *runner, int slot, int first, int n_tokens, size_t headroom,
                       size_t *len)
{
    struct engine_slot spare = spare_slot(runner);
    llama_memory_seq_cp(spare.memory, slot, spare.id, first, first + n_tokens);
    *len = llama_state_seq_get_size(spare.context, spare.id);
    unsigned char *bytes = malloc(headroom + *len);
    if (bytes &&
        llama_state_seq_get_data(spare.context, bytes + headroom, *len, spare.id) != *len) {
        free(bytes);
        bytes = NULL;
    }
    llama_memory_seq_rm(spare.memory, spare.id, -1, -1);
    return bytes;
}

bool runner_restore_page(struct runner *runner, int slot, const void *page, size_t len)
{
    struct engine_slot spare = spare_slot(runner);
    bool is_restored = llama_state_seq_set_data(spare.context, page, len, spare.id) > 0;
    if (is_restored)
        llama_memory_seq_cp(spare.memory, spare.id, slot, -1, -1);
    llama_memory_seq_rm(spare.memory, spare.id, -1, -1);
    return is_restored;
}

static enum outcome compute_any_tokens(struct runner *runner, int slot, int position, int n_tokens,
                                       int n_outputs)
{
    if (runner->settings.embedding)
        n_outputs = n_tokens;
    for (int i = 0; i < n_tokens; i++) {
        int32_t token = (int32_t)(i * INT64_C(7919) % runner->n_vocab);
        runner_add(runner, slot, position + i, &token, 1, i >= n_tokens - n_outputs);
    }
    return runner_compute(runner);
}

struct sample {
    void *state;
    size_t bytes; /* 0 if it could not be saved */
    int n_cells;
};

static struct sample save_sample(struct runner *runner, int n_cells)
{
    struct sample sample = {.bytes = state_bytes(runner, 0), .n_cells = n_cells};
    sample.state = xmalloc(sample.bytes);
    if (save(runner, 0, sample.state, sample.bytes) < 0)
        sample.bytes = 0;
    return sample;
}

/* Each copy is restored into slot 0 and then kept by slot 1, which a unified cache has whatever
 * `parallel` is. Returns how many of the `n_cells` it took. */
static int add_copies(struct runner *runner, const struct sample *sample, int n_cells)
{
    int n_taken = 0;
    while (sample->bytes > 0 && n_taken + sample->n_cells <= n_cells &&
           restore(runner, 0, sample->state, sample->bytes) >= 0) {
        share(runner, 0, 1, runner->settings.context);
        n_taken += sample->n_cells;
    }
    return n_taken;
}

/* Each copy costs a walk over the whole cache, so most are copies of a run of copies. That run is
 * smaller than the attention mask, whose memory is not yet in use. */
static void copy_until_full(struct runner *runner, const struct sample *few, int n_cells)
{
    int64_t mask_bytes = (int64_t)sizeof(float) * n_cells * runner->settings.micro_batch;
    int run_len =
        (int)MIN(sqrt((double)n_cells / few->n_cells), (double)mask_bytes / (double)few->bytes);
    int n_taken = add_copies(runner, few, run_len * few->n_cells);
    if (n_taken > 0) {
        trim(runner, 0, 0);
        share(runner, 1, 0, runner->settings.context);
        struct sample run = save_sample(runner, n_taken);
        n_taken += add_copies(runner, &run, n_cells - n_taken);
        free(run.state);
    }
    add_copies(runner, few, n_cells - n_taken);
}

enum outcome runner_fill_cache(struct runner *runner)
{
    int n_cells = runner->settings.cache_tokens - runner->settings.micro_batch;
    int n_tokens = MIN(RUNNER_SAMPLE_TOKENS, runner->settings.micro_batch);
    if (n_cells < n_tokens || !llama_get_memory(runner->context) || runner->is_recurrent ||
        runner->layout.separate)
        return OUTCOME_COMPUTED;
    enum outcome outcome = compute_any_tokens(runner, 0, 0, n_tokens, 1);
    if (outcome != OUTCOME_COMPUTED)
        return outcome;
    struct sample few = save_sample(runner, n_tokens);
    if (few.bytes > 0)
        copy_until_full(runner, &few, n_cells);
    trim(runner, 0, 0);
    free(few.state);
    return OUTCOME_COMPUTED;
}

enum outcome runner_test_batch(struct runner *runner)
{
    enum outcome outcome = OUTCOME_COMPUTED;
    for (int i = 0; i < runner->layout.n_pools && outcome == OUTCOME_COMPUTED; i++) {
        const struct slot_pool *pool = &runner->layout.pools[i];
        llama_memory_t memory = llama_get_memory(runner->contexts[i]);
        int n_tokens = MIN(runner->settings.micro_batch, pool->context);
        int position = memory && !runner->is_recurrent ? pool->context - n_tokens : 0;
        outcome = compute_any_tokens(runner, pool->first_slot, position, n_tokens,
                                     runner->settings.max_outputs);
        llama_memory_clear(memory, false);
    }
    return outcome;
}
