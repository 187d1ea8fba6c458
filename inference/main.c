/* kennel-infer: serves one model to the web process. */
#include "inference/worker.h"

#include "lib/common/job_report.h"
#include "lib/common/log.h"
#include "lib/common/paths.h"
#include "lib/engine/engine.h"

#include <getopt.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define USAGE "usage: kennel-infer [--data DIR] --model NAME --job JOB [--settings JSON]"
/* Requests beyond the slots wait here, so that one is at hand whenever a slot comes free. */
#define SPARE_CAPACITY 2

struct options {
    const char *data, *model, *job, *settings;
};

static struct options parse_options(int argc, char **argv)
{
    static const struct option known[] = {
        {"data", required_argument, NULL, 'd'}, {"model", required_argument, NULL, 'm'},
        {"job", required_argument, NULL, 'j'},  {"settings", required_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},       {0}};
    struct options options = {.settings = "{}"};
    for (int letter; (letter = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (letter == 'h')
            exit(puts(USAGE) < 0);
        const char **value = letter == 'd'   ? &options.data
                             : letter == 'm' ? &options.model
                             : letter == 'j' ? &options.job
                             : letter == 's' ? &options.settings
                                             : NULL;
        if (!value)
            die(EXIT_NO_RETRY, USAGE);
        *value = optarg;
    }
    if (!options.model || !options.job || optind < argc)
        die(EXIT_NO_RETRY, USAGE);
    return options;
}

static struct load_settings parse_settings(const char *text)
{
    struct load_settings settings = {
        .context = 2048, .parallel = 4, .micro_batch = 256, .max_outputs = 16};
    struct err err;
    struct json *json = json_parse(text, strlen(text), &err);
    int rc = json ? load_settings_from_json(json, &settings, &err) : -1;
    json_free(json);
    if (rc < 0)
        die(EXIT_NO_RETRY, "--settings: %s", err.message);
    settings.cache_tokens = MAX(settings.cache_tokens, settings.context);
    if (settings.threads == 0)
        settings.threads = (int)sysconf(_SC_NPROCESSORS_ONLN);
    return settings;
}

static sigset_t stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    return signals;
}

static void *await_stop_signal(void *client)
{
    sigset_t signals = stop_signals();
    int signal;
    sigwait(&signals, &signal);
    worker_client_ask_to_stop(client);
    return NULL;
}

/* The resident size is held to a plan, so what is freed must go back: saved caches get mappings of
 * their own, and threads no arenas. The small blocks of each step are kept, to save page faults. */
static void tune_allocator(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, MIB);
    mallopt(M_TRIM_THRESHOLD, 4 * MIB);
}

/* Returns the exit status. The requests are left unanswered, for the web process to run again. */
static int report_failure(struct worker *worker)
{
    const struct model_status *status = &worker->status;
    bool out_of_memory = status->phase == PHASE_OUT_OF_MEMORY;
    /* A model that has served may well serve again after a restart. */
    bool lasting = out_of_memory || !worker->service;
    if (lasting)
        worker_send_status(worker);
    if (out_of_memory)
        fprintf(stderr, "out of memory: %s\n", err_cause(&status->failure).text);
    else
        log_error("%s. %s", err_cause(&status->failure).text,
                  lasting ? err_remedy(&status->failure) : "");
    return lasting ? EXIT_NO_RETRY : EXIT_FAILURE;
}

static int run(struct worker *worker)
{
    int rc = worker_load(worker);
    if (rc == 0 && worker->service)
        rc = worker_serve(worker);
    int exit_status = rc < 0 ? report_failure(worker) : EXIT_SUCCESS;
    intake_free(worker->intake);
    if (worker->service)
        worker->service->free(worker->service);
    core_lock_close(&worker->core_lock);
    lexicon_release(&worker->workshop.lexicon);
    runner_release(&worker->workshop.runner);
    return exit_status;
}

int main(int argc, char **argv)
{
    struct options options = parse_options(argc, argv);
    struct load_settings settings = parse_settings(options.settings);
    job_start();
    tune_allocator();
    sigset_t signals = stop_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);

    char *data_dir = data_dir_resolve(options.data);
    struct worker worker = {.data_dir = data_dir,
                            .model_name = options.model,
                            .kernels = engine_start(settings.n_gpus > 0),
                            .workshop.runner.settings = settings,
                            .status.phase = PHASE_LOADING,
                            .core_lock = core_lock_open(NULL)};
    struct worker_identity identity = {data_dir, options.model, options.job,
                                       settings.parallel + SPARE_CAPACITY};
    struct worker_client *client = worker_client_start(identity, &worker.status);
    worker.workshop.outbox.client = client;
    pthread_t listener = worker_start_thread(await_stop_signal, client);

    int exit_status = run(&worker);
    pthread_kill(listener, SIGINT);
    pthread_join(listener, NULL);
    worker_client_finish(client);
    free(data_dir);
    return exit_status;
}
