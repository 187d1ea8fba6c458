#include "webgui/hosts/agents.h"

#include <strings.h>

#include "lib/common/clock.h"
#include "lib/common/random.h"
#include "lib/common/units.h"
#include "webgui/access/join_tokens.h"
#include "webgui/core/config.h"
#include "webgui/fleet/machine.h"
#include "webgui/fleet/process.h"
#include "webgui/fleet/replica.h"
#include "webgui/fleet/spread.h"
#include "webgui/hosts/host_log.h"
#include "webgui/hosts/hosts.h"
#include "webgui/http/http.h"

/* News from many hosts shares one round. */
#define GATHERING_MS 20
#define MAX_THREADS 1024
/* Far past any machine, and small enough that sums of them cannot overflow. */
#define MAX_DEVICE_BYTES (GIB * 1024 * 1024)
#define MAX_REPORTED_BUNDLES (2 * (MAX_CLAIMS + FLEET_MAX_ADAPTERS))

#define DEFAULT_FORGET_AFTER_MS (INT64_C(10) * 60 * 1000)

struct agent {
    struct host host;
    char instance[JOIN_ID_SIZE]; /* of its data directory, which tells two of one name apart */
    char incarnation[JOIN_ID_SIZE];
    int64_t last_seq;
    struct timer deadline; /* of its poll; with no poll, of its silence; once lost, of its record */
    struct http_call *poll;
    char seen[JOIN_ID_SIZE]; /* the revision of the assignments that it has */
    struct json *jobs;       /* "replicas" of its last poll */
};

static int64_t forget_after_ms = DEFAULT_FORGET_AFTER_MS;

static struct agent *agent_of(struct host *host)
{
    return CONTAINER_OF(host, struct agent, host);
}

struct host *host_named(const char *name)
{
    HOST_EACH (host)
        if (!host_is_server(host) && strcasecmp(host->name, name) == 0)
            return host;
    return NULL;
}

static int64_t token_of(const struct caller *caller)
{
    return caller->kind == CALLER_HOST ? caller->key_id : 0;
}

static struct json *details_of(const struct host *host)
{
    struct json *details = json_new_object();
    json_set_str(details, "host", host->name);
    return details;
}

void host_forget(struct host *host, enum err_code code, const char *because)
{
    event_add(EVENT_INFO, "host_left", NULL, details_of(host), "the host %s is gone: %s",
              host->name, because);
    REPLICA_ON (replica, host) {
        replica_lose_worker(replica, because);
        replica_free(replica);
    }
    if (agent_of(host)->poll)
        http_fail_as(agent_of(host)->poll, code, "%s", because);
    timer_stop(&agent_of(host)->deadline);
    json_free(agent_of(host)->jobs);
    json_free(host->bundles);
    host_log_remove(host->name);
    list_remove(&fleet.hosts, &host->link);
    free(agent_of(host));
    fleet_wake();
}

static void forget_lost(void *host)
{
    host_forget(host, ERR_CONFLICT, "it was lost, and has not come back");
}

static void lose(void *context)
{
    struct host *host = context;
    char *cause =
        xasprintf("nothing was heard from it for %s", format_duration(fleet.host_timeout_ms).text);
    host->lost = true;
    host->epoch++;
    REPLICA_ON (replica, host)
        replica_lose_worker(replica, cause);
    event_add(EVENT_WARNING, "host_lost", NULL, details_of(host),
              "the host %s is lost: %s. Its requests go to other hosts", host->name, cause);
    free(cause);
    timer_start(&agent_of(host)->deadline, forget_after_ms, forget_lost, host);
    fleet_wake();
}

static void note_contact(struct host *host)
{
    if (!host->contact_ms)
        event_add(EVENT_INFO, "host_joined", NULL, details_of(host),
                  "the host %s has joined from %s", host->name, host->address);
    else if (host->lost)
        event_add(EVENT_INFO, "host_returned", NULL, details_of(host),
                  "the host %s is back after %s", host->name,
                  format_duration(MAX(0, wall_ms() - host->contact_ms)).text);
    if (host->lost || !host->contact_ms)
        fleet_wake();
    host->lost = false;
    host->contact_ms = wall_ms();
}

/* A poll is also the host's heartbeat, so it is never held for long. */
static int64_t longest_hold_ms(void)
{
    return fleet.host_timeout_ms / 3;
}

static void wake_shortly(void)
{
    fleet_wake_at(monotonic_ms() + GATHERING_MS);
}

/* A host whose copy has failed is not chosen, and goes on trying. */
static void add_bundles(const struct replica *replica, struct json *bundles)
{
    const struct bundle *model = &replica->member->bundle;
    struct model_adapter adapter;
    if (!replica->chosen && !replica_holds_memory(replica) &&
        !(replica->allowed && host_bundle_status(replica->host, model).phase == PHASE_FAILED))
        return;
    json_push(bundles, bundle_to_json(model));
    for (size_t i = 0; fleet.hooks.adapter_at(i, &adapter); i++) {
        struct bundle bundle = bundle_of_adapter(adapter.name, adapter.digest);
        if (strcasecmp(adapter.model, model->name) == 0)
            json_push(bundles, bundle_to_json(&bundle));
    }
}

static void add_job(struct replica *replica, struct json *jobs)
{
    if (!replica_traits(replica).has_job)
        return;
    if (!replica->tag[0])
        random_hex(replica->tag, sizeof replica->tag);
    struct json *json = json_push_object(jobs);
    json_set_str(json, "model", replica->member->model.name);
    json_set_str(json, "version", replica->member->bundle.version);
    json_set_str(json, "goal", replica->loaded_goal);
    json_set_str(json, "tag", replica->tag);
    json_set(json, "settings", load_settings_to_json(&replica->claim.plan.settings));
    if (replica->member->model.engine == ENGINE_VLLM) {
        struct json *vllm = json_set_object(json, "vllm");
        json_set(vllm, "roles", roles_to_json(replica->member->model.roles));
        json_set_bool(vllm, "fp8", replica->member->assignment.options.fp8);
    }
}

static struct json *assignments_of(struct host *host)
{
    struct json *json = json_new_object();
    struct json *replicas = json_set_array(json, "replicas");
    struct json *bundles = json_set_array(json, "bundles"),
                *models = json_set_array(json, "models");
    REPLICA_ON (replica, host) {
        add_job(replica, replicas);
        add_bundles(replica, bundles);
    }
    MEMBER_EACH (member)
        if (!member->removed)
            json_push(models, json_new_str(member->model.name));
    json_set_int(json, "timeout_ms", fleet.host_timeout_ms);
    json_set_int(json, "measure", host->asked_ms); /* any change asks for a new device report */

    struct buf text = {0};
    char revision[JOIN_ID_SIZE];
    json_print(&text, json);
    fleet_fingerprint(revision, "%s", buf_str(&text));
    json_set_str(json, "revision", revision);
    buf_release(&text);
    return json;
}

static void await_next_poll(void *context)
{
    struct host *host = context;
    int64_t held_ms = CLAMP(wall_ms() - host->contact_ms, 0, longest_hold_ms());
    agent_of(host)->poll = NULL;
    timer_start(&agent_of(host)->deadline, fleet.host_timeout_ms - held_ms, lose, host);
}

static void end_poll(void *context)
{
    struct host *host = context;
    http_reply_json(agent_of(host)->poll, 200, assignments_of(host));
    await_next_poll(host);
}

/* Answers its poll if its assignments are no longer those that it has. */
static void sync_host(struct host *host)
{
    if (!agent_of(host)->poll || !host->must_sync)
        return;
    host->must_sync = false;
    struct json *assignments = assignments_of(host);
    if (!str_eq(json_str(assignments, "revision", NULL), agent_of(host)->seen))
        end_poll(host);
    json_free(assignments);
}

static int check_poll(const struct json *poll, struct err *err)
{
    const char *name = json_str(poll, "name", NULL);
    if (json_int(poll, "version", 0) != JOIN_PROTOCOL_VERSION)
        return fail_as(err, ERR_CONFLICT,
                       "this server speaks version %d of the agents' protocol" REMEDY
                       "run Kennel %s on "
                       "this host too",
                       JOIN_PROTOCOL_VERSION, KENNEL_VERSION);
    if (host_name_check(name, "a host's name", err) < 0)
        return -1;
    if (strcasecmp(name, HOST_NAME_OF_SERVER) == 0)
        return fail_invalid(err, "\"%s\" means the server's own machine" REMEDY "choose a --name",
                            name);
    if (!join_id_is_valid(json_str(poll, "instance", NULL)) ||
        !join_id_is_valid(json_str(poll, "incarnation", NULL)))
        return fail_invalid(err, "\"instance\" and \"incarnation\" are 16 hexadecimal digits each");
    if (json_count(json_get(poll, "replicas")) > (size_t)2 * MAX_CLAIMS ||
        json_count(json_get(poll, "bundles")) > (size_t)MAX_REPORTED_BUNDLES)
        return fail_as(err, ERR_TOO_LARGE, "a poll lists at most %d replicas and %d bundles",
                       2 * MAX_CLAIMS, MAX_REPORTED_BUNDLES);
    /* Until then the list of models is short, and a host would stop and delete those missing. */
    if (fleet.pending_defaults)
        return fail_as(err, ERR_MODEL_NOT_READY, "the server is still choosing its models");
    return 0;
}

static struct host *longest_lost(void)
{
    struct host *found = NULL;
    HOST_EACH (host)
        if (host->lost && (!found || host->contact_ms < found->contact_ms))
            found = host;
    return found;
}

/* The host that the poll is from, which is added if it is new. */
static struct host *identify(const struct caller *caller, const struct json *poll, struct err *err)
{
    const char *name = json_str(poll, "name", ""), *instance = json_str(poll, "instance", "");
    struct host *host = host_named(name);
    if (host && str_eq(agent_of(host)->instance, instance) && host->token_id == token_of(caller))
        return host;
    if (host && !host->lost) {
        err_set(err, ERR_CONFLICT,
                "another host is called %s" REMEDY
                "choose a --name, or wait up to %s if that was this one",
                name, format_duration(fleet.host_timeout_ms).text);
        return NULL;
    }
    if (host || (fleet.hosts.count > HOSTS_MAX && (host = longest_lost())))
        host_forget(host, ERR_CONFLICT, "another has taken its place");
    if (fleet.hosts.count > HOSTS_MAX) {
        err_set(err, ERR_CONFLICT, "the server has its limit of %d hosts", HOSTS_MAX);
        return NULL;
    }
    struct agent *agent = xcalloc(1, sizeof *agent);
    host = &agent->host;
    STR_COPY(host->name, name);
    host->sync = sync_host;
    host->joined_ms = wall_ms();
    list_append(&fleet.hosts, &host->link);
    STR_COPY(agent_of(host)->instance, instance);
    host->token_id = token_of(caller);
    return host;
}

static bool sizes_are_sane(int64_t total_bytes, int64_t free_bytes)
{
    return total_bytes >= 0 && total_bytes <= MAX_DEVICE_BYTES && free_bytes >= 0 &&
           free_bytes <= MAX_DEVICE_BYTES;
}

static bool report_is_sane(const struct device_report *report)
{
    bool sane = sizes_are_sane(report->cpu.total_bytes, report->cpu.free_bytes);
    for (int g = 0; g < report->n_gpus; g++)
        sane &= sizes_are_sane(report->gpus[g].total_bytes, report->gpus[g].free_bytes);
    return sane;
}

static void take_devices(struct host *host, const struct json *poll)
{
    const struct json *devices = json_get(poll, "devices");
    if (!devices || (host->report_ms && json_int(devices, "time_ms", 0) == host->report.time_ms))
        return;
    struct err ignored;
    struct device_report *report = xmalloc(sizeof *report);
    if (device_report_from_json(devices, report, &ignored) == 0 && report_is_sane(report)) {
        report->cpu.cores = MIN(report->cpu.cores, MAX_THREADS);
        host->cap_bytes = json_int(poll, "memory_bytes", 0);
        host->threads = (int)CLAMP(json_int(poll, "threads", 0), 0, MAX_THREADS);
        machine_adopt(host, report, json_int(poll, "devices_age_ms", 0),
                      MAX(0, json_int(poll, "own_bytes", 0)));
        wake_shortly();
    }
    free(report);
}

static const struct json *entry_of(const struct json *jobs, const char *model)
{
    JSON_EACH (entry, jobs)
        if (str_eq(json_str(entry, "model", NULL), model))
            return entry;
    return NULL;
}

/* Carries on with a worker that an earlier web process assigned. */
static void adopt_replica(struct host *host, struct member *member, const struct json *entry)
{
    struct load_settings settings = {0};
    struct err ignored;
    const char *tag = json_str(entry, "tag", NULL);
    if (!join_id_is_valid(tag) || !member->model.card || !spread_allows(member, host) ||
        !str_eq(json_str(entry, "goal", NULL), member->goal) ||
        load_settings_from_json(json_get(entry, "settings"), &settings, &ignored) < 0 ||
        !settings.context || !settings.parallel || !settings.micro_batch)
        return;
    struct replica *replica = replica_add(host, member);
    struct plan plan = plan_memory(&replica->claim.shape, &settings);
    replica_start(replica, &plan);
    STR_COPY(replica->tag, tag);
    replica->chosen = true;
    /* A process that runs has come after that exit, which is no news. */
    const struct json *job = json_get(entry, "job");
    if (json_int(job, "pid", 0))
        replica->last_exit_ms = json_int(json_get(job, "last_exit"), "time_ms", 0);
}

/* `entry` is its assignment as the agent gives it back, with the watchdog's status in "job". NULL
 * means that the host has neither the assignment nor a process. */
static void follow_entry(struct replica *replica, const struct json *entry)
{
    replica_take_job(replica, json_get(entry, "job"));
    bool has_job = replica_traits(replica).has_job;
    bool is_own = str_eq(json_str(entry, "tag", NULL), replica->tag);
    struct err err;
    if (!has_job && !entry) {
        replica_handle(replica, UPON_GONE, NULL);
    } else if (has_job && is_own && json_str(entry, "error", NULL)) {
        err_set(&err, ERR_MODEL_FAILED, "%.900s", json_str(entry, "error", ""));
        replica_fail_with(replica, &err, "mend that, then retry the model");
    } else if (has_job && !is_own && replica->reported_pid) {
        replica_lose_worker(replica, "the host has restarted");
    }
}

/* Returns whether the list has changed. */
static bool keep_list(struct json **kept, const struct json *poll, const char *key)
{
    const struct json *list = json_get(poll, key);
    if (json_type(list) != JSON_ARRAY || (*kept && json_equal(*kept, list)))
        return false;
    json_free(*kept);
    *kept = json_copy(list);
    wake_shortly();
    return true;
}

static void take_report(struct host *host, const struct caller *caller, const struct json *poll)
{
    bool is_new = !host->contact_ms, leaving = json_bool(poll, "leaving", false);
    STR_COPY(host->address, caller->address);
    STR_COPY(host->kennel_version, json_str(poll, "kennel_version", ""));
    STR_COPY(agent_of(host)->seen, json_str(poll, "seen", ""));
    note_contact(host);
    if (leaving != host->leaving)
        wake_shortly();
    host->leaving = leaving;
    keep_list(&agent_of(host)->jobs, poll, "replicas");
    bool has_other_files = keep_list(&host->bundles, poll, "bundles");
    MEMBER_EACH (member)
        if (is_new)
            adopt_replica(host, member, entry_of(agent_of(host)->jobs, member->model.name));
    REPLICA_ON (replica, host) {
        const char *model = replica->member->model.name;
        follow_entry(replica, entry_of(agent_of(host)->jobs, model));
        if (has_other_files)
            fleet.hooks.look_again(model);
    }
    take_devices(host, poll);
    host_log_append(host->name, json_get(poll, "log"));
}

/* A poll that a partition has held up may arrive after a later one. */
static bool is_stale(struct host *host, const struct json *poll)
{
    const char *incarnation = json_str(poll, "incarnation", "");
    int64_t seq = json_int(poll, "seq", 0);
    if (str_eq(agent_of(host)->incarnation, incarnation) && seq <= agent_of(host)->last_seq)
        return true;
    STR_COPY(agent_of(host)->incarnation, incarnation);
    agent_of(host)->last_seq = seq;
    return false;
}

static bool holds_requests(const struct host *host)
{
    REPLICA_ON (replica, host)
        if (replica_count_requests(replica) > 0)
            return true;
    return false;
}

static void see_off(struct host *host, struct http_call *call)
{
    struct json *body = json_new_object();
    json_set_bool(body, "left", true);
    host_forget(host, ERR_CONFLICT, "it was stopped");
    http_reply_json(call, 200, body);
}

static void hold(struct host *host, struct http_call *call, int64_t wait_ms)
{
    if (agent_of(host)->poll)
        http_fail_as(agent_of(host)->poll, ERR_CONFLICT, "a later poll has replaced this one");
    agent_of(host)->poll = call;
    host->must_sync = true;
    http_on_close(call, await_next_poll, host);
    timer_start(&agent_of(host)->deadline, CLAMP(wait_ms, 0, longest_hold_ms()), end_poll, host);
    sync_host(host);
}

static void post_poll(struct http_call *call)
{
    struct err err;
    struct host *host;
    const struct json *poll = http_json(call, &err);
    if (!poll || check_poll(poll, &err) < 0 || !(host = identify(http_caller(call), poll, &err))) {
        http_fail(call, &err);
        return;
    }
    if (is_stale(host, poll)) {
        http_fail_as(call, ERR_CONFLICT, "a later poll has overtaken this one");
        return;
    }
    take_report(host, http_caller(call), poll);
    if (host->leaving && (json_bool(poll, "now", false) || !holds_requests(host)))
        see_off(host, call);
    else
        hold(host, call, json_int(poll, "wait_ms", 0));
}

const struct route agent_routes[] = {
    {"POST", JOIN_POLL_PATH, ACCESS_HOST, post_poll, NULL, NULL},
    {0},
};

/* Hosts fetch an adapter as soon as it exists, so that it is there for its first request. */
static void follow_adapters(__attribute__((unused)) void *context)
{
    static size_t known;
    size_t count = 0;
    for (struct model_adapter adapter; fleet.hooks.adapter_at(count, &adapter);)
        count++;
    HOST_EACH (host)
        if (count != known && !host_is_server(host)) {
            host->must_sync = true;
            sync_host(host);
        }
    known = count;
}

int hosts_start(struct err *err)
{
    status_listen(follow_adapters, NULL);
    host_logs_sweep();
    return env_duration("KENNEL_FORGET_HOSTS_AFTER", &forget_after_ms, err) < 0
               ? -1
               : join_tokens_load(err);
}
