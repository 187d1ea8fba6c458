#include "finetune/session.h"

#include "lib/common/file.h"
#include "lib/engine/engine.h"
#include "lib/engine/gpus.h"
#include "lib/training/memory.h"

#include <sched.h>

/* A snapshot that is too small is not kept, so that a retry sees the sources as they are then. */
static int open_snapshot(struct session *session, const char *path, struct err *err)
{
    const struct run_settings *settings = &session->settings;
    if (settings->task == ADAPTER_COMPLETES && !file_exists(path) &&
        run_snapshot_sources(session->data_dir, settings, path, err) < 0)
        return -1;
    if (corpus_open(path, &session->corpus, err) < 0)
        return -1;
    struct corpus_counts counts = corpus_count(&session->corpus);
    if (corpus_check_enough(&counts, err) == 0)
        return 0;
    remove(path);
    return -1;
}

int session_prepare(struct session *session, struct err *err)
{
    if (run_settings_read(session->data_dir, session->name, &session->settings, err) < 0 ||
        card_read(session->data_dir, session->settings.model, &session->card, err) < 0 ||
        run_check_model(&session->card, err) < 0)
        return -1;
    char *path = run_path(session->data_dir, session->name, RUN_CORPUS);
    int rc = open_snapshot(session, path, err);
    free(path);
    return rc;
}

static int open_device(struct session *session, struct err *err)
{
    const char *id = session->settings.gpu, *kernels = engine_start(*id);
    if (!*id) {
        snprintf(session->device, sizeof(session->device), "CPU (%s)", kernels ? kernels : "ggml");
        return 0;
    }
    ggml_backend_dev_t device = engine_find_gpu(id, err);
    if (!device)
        return -1;
    STR_COPY(session->device, ggml_backend_dev_description(device));
    session->gpu = ggml_backend_dev_init(device, NULL);
    return session->gpu ? 0 : fail(err, "cannot start %s: %s", id, engine_complaints());
}

static int open_tokenizer(struct session *session, struct err *err)
{
    struct llama_model_params params = llama_model_default_params();
    params.vocab_only = true;
    session->tokenizer = llama_model_load_from_file(session->card.path, params);
    if (!session->tokenizer)
        return fail_as(
            err, strstr(engine_complaints(), "bad_alloc") ? ERR_OUT_OF_MEMORY : ERR_MODEL_INVALID,
            "cannot read the vocabulary of %s: %s", session->card.path, engine_complaints());
    lexicon_init(&session->lexicon, session->tokenizer);
    const struct vocabulary *vocabulary = session->lexicon.vocabulary;
    session->samples = samples_new(&session->corpus, vocabulary, &session->settings, false);
    session->check_samples = samples_new(&session->corpus, vocabulary, &session->settings, true);
    return 0;
}

static int allowed_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

int session_load(struct session *session, pass_stop_fn *should_stop, void *context, struct err *err)
{
    const struct run_settings *settings = &session->settings;
    if (open_device(session, err) < 0 || open_tokenizer(session, err) < 0 ||
        base_load(&session->base, session->card.path, session->gpu, err) < 0)
        return -1;
    if (session->lexicon.n_tokens > session->base.n_vocab)
        return fail_as(err, ERR_MODEL_INVALID, "the model has %d tokens, and embeddings for %d",
                       session->lexicon.n_tokens, session->base.n_vocab);
    session->lora = lora_new(&session->base, settings->rank, settings->seed);
    if (optimizer_init(&session->optimizer, session->lora.values, session->lora.n_values,
                       session->gpu, err) < 0)
        return -1;
    struct pass_options options = {
        .gpu = session->gpu,
        .threads = settings->threads ? settings->threads : allowed_cores(),
        .batch_rows = MIN(settings->batch_rows, settings->rows_per_step),
        .row_tokens = settings->row_tokens,
        .checkpointing = settings->checkpointing,
        .should_stop = should_stop,
        .context = context,
    };
    session->pass = pass_new(&session->base, &session->lora, &session->optimizer, &options, err);
    return session->pass ? 0 : -1;
}

void session_release(struct session *session)
{
    pass_free(session->pass);
    optimizer_release(&session->optimizer);
    lora_release(&session->lora);
    base_release(&session->base);
    samples_release(&session->samples);
    samples_release(&session->check_samples);
    lexicon_release(&session->lexicon);
    llama_model_free(session->tokenizer);
    ggml_backend_free(session->gpu);
    corpus_release(&session->corpus);
}
