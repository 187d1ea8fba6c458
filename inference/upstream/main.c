/* kennel-upstream: serves one model to the web process through another server. */
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "inference/upstream/relay.h"
#include "lib/card/endpoint.h"
#include "lib/card/engine.h"
#include "lib/common/file.h"
#include "lib/common/job_report.h"
#include "lib/common/log.h"
#include "lib/common/paths.h"
#include "lib/common/random.h"
#include "lib/common/units.h"

#define USAGE                                                                                      \
    "usage: kennel-upstream [--data DIR] --model NAME --job JOB --settings JSON --options JSON"
#define DEFAULT_SILENCE_MS 300000
#define SHELL_SIGNAL_BASE 128

enum { DATA, MODEL, JOB, SETTINGS, OPTIONS, HELP, N_FLAGS };

struct pump {
    struct worker_client *client;
    int fd;
};

static void parse_flags(int argc, char **argv, const char **values)
{
    static const struct option known[] = {{"data", required_argument, NULL, DATA},
                                          {"model", required_argument, NULL, MODEL},
                                          {"job", required_argument, NULL, JOB},
                                          {"settings", required_argument, NULL, SETTINGS},
                                          {"options", required_argument, NULL, OPTIONS},
                                          {"help", no_argument, NULL, HELP},
                                          {0}};
    for (int flag; (flag = getopt_long(argc, argv, "", known, NULL)) != -1; values[flag] = optarg) {
        if (flag == HELP)
            exit(puts(USAGE) < 0);
        if (flag >= N_FLAGS)
            die(EXIT_NO_RETRY, USAGE);
    }
    if (!values[MODEL] || !values[JOB] || !values[SETTINGS] || !values[OPTIONS] || optind < argc)
        die(EXIT_NO_RETRY, USAGE);
}

/* Returns the options, which the caller frees. */
static struct json *configure(struct relay *relay, const char **values)
{
    struct err err;
    struct json *settings = json_parse(values[SETTINGS], strlen(values[SETTINGS]), &err);
    struct json *options = json_parse(values[OPTIONS], strlen(values[OPTIONS]), &err);
    bool is_endpoint = json_str(options, "url", NULL);
    if (!settings || !options ||
        roles_from_json(json_get(options, "roles"), &relay->roles, &err) < 0 ||
        (!is_endpoint && load_settings_from_json(settings, &relay->settings, &err) < 0))
        die(EXIT_NO_RETRY, "--settings or --options: %s", err.message);
    if (is_endpoint)
        relay->settings.parallel = (int)json_int(options, "parallel", ENDPOINT_DEFAULT_PARALLEL);
    bool is_vllm = str_eq(json_str(options, "engine", NULL), engine_name(ENGINE_VLLM));
    relay->wire = (struct wire){.target = {!is_endpoint && !is_vllm, .is_vllm = is_vllm},
                                .root = "http://localhost",
                                .is_local = true};
    relay->child.kind = is_vllm ? &vllm_child : &llama_server_child;
    relay->fp8 = json_bool(options, "fp8", false);
    random_hex(relay->wire.target.secret, sizeof relay->wire.target.secret);
    json_free(settings);
    return options;
}

/* Gives the key, which the caller frees. */
static int aim_at_endpoint(struct relay *relay, const struct json *options, char **key,
                           struct err *err)
{
    struct wire *wire = &relay->wire;
    struct endpoint_address address;
    const char *url = json_str(options, "url", ""), *timeout = getenv("KENNEL_UPSTREAM_TIMEOUT");
    wire->silence_ms = DEFAULT_SILENCE_MS;
    if (!str_empty(timeout) && parse_duration(timeout, &wire->silence_ms, err) < 0)
        return fail_within(err, "KENNEL_UPSTREAM_TIMEOUT");
    if (endpoint_parse(url, &address, err) < 0 || endpoint_check_online(&address, err) < 0 ||
        endpoint_key_read(relay->data_dir, relay->model_name, url, key, err) < 0)
        return -1;
    wire->is_local = address.is_loopback;
    wire->target.key = *key;
    wire->target.fim = fim_family_find(json_str(options, "fim_family", NULL));
    wire->target.context = (int)json_int(options, "context", 0);
    STR_COPY(wire->target.model, json_str(options, "upstream_model", ""));
    STR_COPY(wire->root, url);
    STR_COPY(relay->status.device, address.host);
    wire_open(wire);
    return 0;
}

/* The client can only be waited for on a condition, and the loop waits on descriptors. */
static void *pump_events(void *context)
{
    const struct pump *pump = context;
    for (struct worker_event event;
         worker_client_next(pump->client, true, &event) && event.type != WORKER_STOP;) {
        struct worker_event *copy = xmemdup(&event, sizeof event);
        if (write_all(pump->fd, &copy, sizeof copy) < 0)
            die(EXIT_FAILURE, "cannot pass on a request");
    }
    return NULL;
}

static void serve(struct relay *relay)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0)
        die(EXIT_FAILURE, "cannot make a pipe");
    struct pump pump = {relay->client, ends[1]};
    pthread_t thread = worker_start_thread(pump_events, &pump);
    relay->event_fd = ends[0];
    relay_enter_phase(relay, PHASE_SERVING, "");
    job_report_ready();
    log_info("serving %s through %s, %d at a time", relay->model_name,
             relay->child.pid ? target_name(&relay->wire.target) : relay->wire.root,
             relay->settings.parallel);
    relay_serve(relay);
    worker_client_ask_to_stop(relay->client);
    pthread_join(thread, NULL);
    for (struct worker_event *event; read(ends[0], &event, sizeof event) > 0; free(event))
        task_release(&event->task);
}

/* Returns the exit status. A signal that ended the child is passed on as a shell would. */
static int report_end(struct relay *relay)
{
    const struct child *child = &relay->child;
    if (relay->end == RELAY_STOPPED)
        return EXIT_SUCCESS;
    fputs(buf_str(&child->log), stderr);
    if (relay->end == RELAY_CHILD_ENDED && relay->wire.target.is_vllm && child->has_had_requests &&
        !child->log.len)
        log_error("vLLM has ended; what it wrote is not kept, since it may quote a request");
    if (relay->end == RELAY_CHILD_ENDED && child->has_lost_a_process)
        return SHELL_SIGNAL_BASE + SIGKILL;
    if (relay->end == RELAY_CHILD_ENDED && WIFSIGNALED(child->status))
        return SHELL_SIGNAL_BASE + WTERMSIG(child->status);
    if (relay->end == RELAY_CHILD_ENDED &&
        (relay->status.phase != PHASE_LOADING || !WEXITSTATUS(child->status)))
        return MAX(WEXITSTATUS(child->status), EXIT_FAILURE);
    if (relay->end == RELAY_CHILD_ENDED)
        child->kind->diagnose(buf_str(&child->log), relay->model_name, &relay->status);
    worker_client_set_status(relay->client, &relay->status);
    log_error("%s", err_cause(&relay->status.failure).text);
    return EXIT_NO_RETRY;
}

static int run(struct relay *relay, const struct json *options)
{
    struct err err;
    char *key = NULL;
    if (target_is_child(&relay->wire.target))
        relay_reach_child(relay);
    else if (aim_at_endpoint(relay, options, &key, &err) < 0)
        relay_fail(relay, &err, "");
    else
        relay_reach_endpoint(relay);
    if (!relay->end)
        relay_run_test_batch(relay);
    if (!relay->end) {
        buf_truncate(&relay->child.log, 0);
        serve(relay);
    }
    int exit_status = report_end(relay);
    wire_close(&relay->wire);
    child_release(&relay->child);
    lexicon_close(relay->wire.target.lexicon);
    free(relay->wire.target.prefixes);
    free(relay->wire.target.end_tokens.ids);
    free(relay->wire.target.control_tokens.ids);
    free(relay->card);
    free(key);
    return exit_status;
}

/* Before any thread starts, so that all inherit the mask. */
static int open_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

int main(int argc, char **argv)
{
    const char *values[N_FLAGS] = {0};
    parse_flags(argc, argv, values);
    job_start();
    if (sodium_init() < 0)
        die(EXIT_FAILURE, "libsodium cannot start");
    char *data_dir = data_dir_resolve(values[DATA]);
    struct relay relay = {.data_dir = data_dir,
                          .model_name = values[MODEL],
                          .child = CHILD_NONE,
                          .status.phase = PHASE_LOADING,
                          .signal_fd = open_signals()};
    struct json *options = configure(&relay, values);
    /* The web process keeps a worker's last place for completions. */
    struct worker_identity identity = {.data_dir = data_dir,
                                       .model = values[MODEL],
                                       .job = values[JOB],
                                       .capacity = relay.settings.parallel + 1};
    relay.client = worker_client_start(identity, &relay.status);
    int exit_status = run(&relay, options);
    worker_client_finish(relay.client);
    json_free(options);
    free(data_dir);
    return exit_status;
}
