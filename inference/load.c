#include "inference/worker.h"

#include "inference/diagnosis.h"
#include "lib/common/clock.h"
#include "lib/common/job_report.h"
#include "lib/common/log.h"
#include "lib/common/units.h"
#include "lib/engine/engine.h"
#include "lib/kernels/kernels.h"
#include "lib/plan/oom.h"

#define STATUS_EVERY_MS 100
#define SMALLEST_PAGE_BYTES (4 * KIB)

static bool asked_to_stop(const struct worker *worker)
{
    return worker_client_news(worker->workshop.outbox.client) & NEWS_STOP;
}

static void enter_phase(struct worker *worker, enum phase phase, const char *detail)
{
    worker->status.phase = phase;
    worker->status.progress = phase == PHASE_SERVING;
    STR_COPY(worker->status.detail, detail);
    worker_send_status(worker);
    job_report_progress();
}

static bool report_progress(float progress, void *context)
{
    struct worker *worker = context;
    job_report_progress();
    worker->status.progress = progress;
    if (monotonic_ms() - worker->status_sent_ms >= STATUS_EVERY_MS)
        worker_send_status(worker);
    return !asked_to_stop(worker);
}

/* The engine may abort right after such a line, and then the log is all that tells why. */
static void log_failed_allocation(void *unused, const char *line)
{
    (void)unused;
    if ((strstr(line, "alloc") || strstr(line, "emory")) && oom_recognize(line, NULL))
        log_error("%s", line);
}

static int fail_with(struct worker *worker, const struct err *err, const char *remedy)
{
    worker->status.phase = PHASE_FAILED;
    err_set(&worker->status.failure, ERR_MODEL_FAILED, "%s" REMEDY "%s", err->message, remedy);
    return -1;
}

static int fail_in_engine(struct worker *worker, const char *doing)
{
    if (asked_to_stop(worker))
        return 0;
    diagnose_engine_failure(engine_complaints(), doing, worker->card.path, &worker->status);
    return -1;
}

static void name_device(struct worker *worker)
{
    const struct runner *runner = &worker->workshop.runner;
    const struct load_settings *settings = &runner->settings;
    struct buf name = {0};
    for (int i = 0; i < settings->n_gpus && settings->gpu_layers > 0; i++)
        buf_printf(&name, "%s%s", i ? " + " : "",
                   ggml_backend_dev_description(runner->params.devices[i]));
    worker->status.on_gpu = name.len > 0;
    bool uses_cpu = !worker->status.on_gpu || settings->cpu_expert_layers > 0 ||
                    settings->gpu_layers <= llama_model_n_layer(runner->model);
    if (uses_cpu)
        buf_printf(&name, "%sCPU", name.len ? " + " : "");
    if (uses_cpu && worker->kernels)
        buf_printf(&name, " (%s)", worker->kernels);
    STR_COPY(worker->status.device, buf_str(&name));
    buf_release(&name);
    worker->core_lock = core_lock_open(uses_cpu ? worker->data_dir : NULL);
}

static int prepare(struct worker *worker)
{
    struct runner *runner = &worker->workshop.runner;
    struct err err;
    if (card_read(worker->data_dir, worker->model_name, &worker->card, &err) < 0)
        return fail_with(worker, &err, "Remove the model and add it again.");
    runner->settings.embedding |= worker->card.shape.is_encoder;
    if (engine_params_fill(&runner->params, &runner->settings, &err) < 0)
        return fail_with(worker, &err,
                         "Check the driver with `kennel doctor` and retry, or assign the model to "
                         "another device.");
    if (worker->card.reranks)
        runner->params.contexts[0].pooling_type = LLAMA_POOLING_TYPE_RANK;
    return 0;
}

/* The engine does not say how far a batch has come, so that is estimated from the time taken. */
static bool between_test_ops(void *context)
{
    struct worker *worker = context;
    double elapsed_ms = (double)(monotonic_ms() - worker->test_began_ms);
    if (worker->test_expected_ms > 0)
        report_progress((float)MIN(elapsed_ms / (double)worker->test_expected_ms, 0.99), worker);
    return worker_between_ops(worker);
}

static enum outcome compute_test_batch(struct worker *worker)
{
    struct runner *runner = &worker->workshop.runner;
    runner_set_between_ops(runner, between_test_ops, worker);
    kernels_set_rehearsal(true);
    worker->test_began_ms = monotonic_ms();
    enum outcome outcome = runner_fill_cache(runner);
    worker->test_expected_ms = (monotonic_ms() - worker->test_began_ms) *
                               (1 + runner->settings.micro_batch / RUNNER_SAMPLE_TOKENS);
    if (outcome == OUTCOME_COMPUTED)
        outcome = runner_test_batch(runner);
    kernels_set_rehearsal(false);
    runner_set_between_ops(runner, worker_between_ops, worker);
    return outcome;
}

/* The host cache fills only as files are visited. Taking all of it once, beside everything else,
 * makes a limit that is too low show now, and not hours later in the middle of someone's reply. */
static int prove_host_cache(struct worker *worker)
{
    size_t bytes = worker->workshop.runner.settings.host_cache_bytes;
    if (bytes == 0)
        return 0;
    char *memory = malloc(bytes);
    for (size_t at = 0; memory && at < bytes; at += SMALLEST_PAGE_BYTES)
        ((volatile char *)memory)[at] = 1;
    bool fits = memory != NULL;
    free(memory);
    if (fits)
        return 0;
    char *complaint = xasprintf("host cache: failed to allocate a buffer of size %zu", bytes);
    diagnose_engine_failure(complaint, "computing the test batch", worker->card.path,
                            &worker->status);
    free(complaint);
    return -1;
}

int worker_load(struct worker *worker)
{
    struct workshop *workshop = &worker->workshop;
    struct runner *runner = &workshop->runner;
    int64_t began_ms = monotonic_ms();
    if (prepare(worker) < 0)
        return -1;
    engine_watch_log(log_failed_allocation, NULL);
    enter_phase(worker, PHASE_LOADING, "reading the weights");
    if (runner_load(runner, worker->card.path, report_progress, worker) < 0)
        return fail_in_engine(worker, "loading");
    name_device(worker);
    lexicon_init(&workshop->lexicon, runner->model);

    enter_phase(worker, PHASE_TEST_BATCH, "proving that the largest batch fits");
    if (compute_test_batch(worker) != OUTCOME_COMPUTED)
        return fail_in_engine(worker, "computing the test batch");
    if (prove_host_cache(worker) < 0)
        return -1;

    workshop->data_dir = worker->data_dir;
    workshop->model_path = worker->card.path;
    worker->service = runner->settings.embedding ? embedder_new(workshop) : generator_new(workshop);
    worker->intake = intake_new(workshop, worker->service);
    enter_phase(worker, PHASE_SERVING, "");
    job_report_ready();
    log_info("serving %s on %s after %s: context %d, %d at a time, %s resident", worker->model_name,
             worker->status.device, format_duration(monotonic_ms() - began_ms).text,
             runner->settings.context, runner->settings.parallel,
             format_size(worker->status.used_bytes).text);
    return 0;
}
