/* kennel-web: HTTP, access, the queue, placement and the admin API, on one thread. */
#include "lib/common/data_reserve.h"
#include "lib/common/file.h"
#include "lib/common/job_report.h"
#include "lib/common/log.h"
#include "webgui/access/access.h"
#include "webgui/access/allowance.h"
#include "webgui/access/grants.h"
#include "webgui/access/join_tokens.h"
#include "webgui/access/key_routes.h"
#include "webgui/access/oidc.h"
#include "webgui/access/origin.h"
#include "webgui/access/people_routes.h"
#include "webgui/access/proxy.h"
#include "webgui/access/session_routes.h"
#include "webgui/access/sessions.h"
#include "webgui/access/terminal_logins.h"
#include "webgui/adapters/registry.h"
#include "webgui/admin/admin.h"
#include "webgui/admin/status.h"
#include "webgui/core/config.h"
#include "webgui/core/loop.h"
#include "webgui/dialects/dialects.h"
#include "webgui/dialects/metering.h"
#include "webgui/evaluation/evaluation.h"
#include "webgui/fleet/aliases.h"
#include "webgui/fleet/fleet.h"
#include "webgui/hosts/hosts.h"
#include "webgui/http/dispatch.h"
#include "webgui/http/hooks.h"
#include "webgui/http/router.h"
#include "webgui/http/server.h"
#include "webgui/queue/metrics.h"
#include "webgui/queue/queue.h"
#include "webgui/records/audit.h"
#include "webgui/records/events.h"
#include "webgui/records/metrics.h"
#include "webgui/records/usage.h"
#include "webgui/records/warnings.h"
#include "webgui/retrieval/retrieval.h"
#include "webgui/sources/forge.h"
#include "webgui/store/db.h"
#include "webgui/tuning/tuning.h"
#include "webgui/typing/typing.h"

#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* Often enough for the stall time-out of jobs.d/web.cfg, and seldom enough to cost nothing. */
#define HEARTBEAT_MS 10000

static const struct route *const route_tables[] = {
    worker_routes,     status_routes,    session_routes, key_routes,    usage_routes,
    audit_routes,      fleet_routes,     asset_routes,   stream_routes, diagnostics_routes,
    playground_routes, source_routes,    forge_routes,   search_routes, run_routes,
    adapter_routes,    score_routes,     agent_routes,   bundle_routes, host_routes,
    evaluation_routes, alias_routes,     people_routes,  grant_routes,  terminal_login_routes,
    oidc_routes,       exclusion_routes, NULL,
};

static bool find_host(const struct secret_hash *hash, struct caller *caller)
{
    const struct join_token *token = join_token_with_hash(hash);
    if (!token)
        return false;
    caller->kind = CALLER_HOST;
    caller->key_id = token->id;
    STR_COPY(caller->name, token->name);
    return true;
}

static bool can_be_granted(enum grant_kind kind, const char *name)
{
    return kind == GRANT_MODEL ? fleet_find(name) != NULL : adapters_find(name) != NULL;
}

static void note_failure(const struct http_call *call, const struct err *err)
{
    access_note_outcome(call, err);
    metering_note_refusal(call, err);
}

static void fail_running(const struct err *why)
{
    for (size_t i = 0; i < fleet_count(); i++)
        queue_fail_model(fleet_at(i)->name, why);
}

static bool adapter_at(size_t index, struct model_adapter *out)
{
    const struct adapter *adapter = index < adapters_count() ? adapters_at(index) : NULL;
    if (adapter)
        *out = (struct model_adapter){adapter->name, adapter->model, adapter->facts.digest,
                                      adapters_is_active(adapter)};
    return adapter;
}

static int check_adapter(const struct model *model, const char *name, struct err *err)
{
    const struct adapter *adapter;
    return adapters_pick(model->name, name, NULL, &adapter, err);
}

static const struct fleet_hooks fleet_hooks = {
    queue_replica_ended, queue_fail_model, queue_replica_count,
    queue_look_again,    adapter_at,       check_adapter,
};

/* A lower layer includes no higher one, so here it is given what it needs of them. */
static void wire_layers(void)
{
    http_hooks = (struct http_hooks){
        .find_client = proxy_find_client,
        .intercept = origin_serve_cors,
        .authorise = access_check,
        .failed = note_failure,
        .audit = audit_add,
        .warn = warning_raise,
        .fail_running = fail_running,
    };
    metrics_register(queue_add_metrics);
    metrics_register(fleet_add_metrics);
    router_add(dialect_tables);
    router_add(route_tables);
}

static void on_signal(void *context)
{
    const struct watch *watch = context;
    struct signalfd_siginfo info;
    if (read(watch->fd, &info, sizeof info) > 0)
        dispatch_drain();
}

/* Before any thread starts, so that all inherit the mask. */
static void drain_on_signals(void)
{
    static struct watch watch;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    loop_watch(&watch, fd, EPOLLIN, on_signal, &watch);
}

static void report_alive(void *timer)
{
    job_report_progress();
    timer_start(timer, HEARTBEAT_MS, report_alive, timer);
}

static int open_data(struct err *err)
{
    data_reserve_use(config.data_dir);
    char *run = data_path("run"), *database = data_path("kennel.db");
    int rc = folder_create(run, err) < 0 ? -1 : db_open(database, err);
    free(database);
    free(run);
    return rc;
}

static void print_welcome(void)
{
    char *link = login_link_new();
    bool keyed = access_needs_keys();
    job_say("Kennel %s is listening at %s", KENNEL_VERSION, server_url());
    job_say("Admin UI (this link logs you in, once): %s", link);
    /* Kennel's images set this variable, as Podman and systemd do. */
    bool contained = !str_empty(getenv("container"));
    if (keyed)
        job_say("Editors need a personal key: make one in the admin UI, or with `%skennel key add "
                "NAME`",
                contained ? "docker exec CONTAINER " : "");
    if (contained && !config.public_url)
        job_say("From another machine, or if you published another port, put that host and port in "
                "these addresses; KENNEL_PUBLIC_URL sets them for good");
    job_say("Try: curl %s/v1/completions%s -d "
            "'{\"prompt\": \"def fibonacci(n):\", \"max_tokens\": 48, \"temperature\": 0}'",
            server_url(), keyed ? " -H \"Authorization: Bearer $KEY\"" : "");
    free(link);
}

static int print_routes(void)
{
    struct json *table = router_table_json();
    struct buf text = {0};
    json_print_indented(&text, table);
    puts(text.data);
    buf_release(&text);
    json_free(table);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    wire_layers();
    if (argc == 2 && str_eq(argv[1], "--routes"))
        return print_routes();
    if (argc != 3 || !str_eq(argv[1], "--data"))
        die(EXIT_NO_RETRY, "usage: kennel-web --data DIR | --routes; `kennel serve` starts it");
    job_start();
    loop_init();
    drain_on_signals();

    struct err err;
    if (config_load(argv[2], &err) < 0 || open_data(&err) < 0 || events_load(&err) < 0 ||
        access_start(find_host, status_changed, &err) < 0 ||
        grants_start(can_be_granted, &err) < 0 || oidc_start(&err) < 0 || typing_start(&err) < 0 ||
        retrieval_start(&err) < 0 || adapters_start(&err) < 0 || hosts_start(&err) < 0 ||
        server_start(&err) < 0 || fleet_start(&fleet_hooks, &err) < 0 || tuning_start(&err) < 0 ||
        forges_start(&err) < 0)
        die(EXIT_NO_RETRY, "%s", err.message);
    print_welcome();
    job_report_ready();
    static struct timer heartbeat;
    report_alive(&heartbeat);

    loop_run();
    oidc_stop();
    usage_flush();
    allowance_flush();
    db_close();
    return EXIT_SUCCESS;
}
