#include "webgui/hosts/agents.h"

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/adapters/adapters.h"
#include "webgui/fleet/defaults.h"
#include "webgui/fleet/step.h"
#include "webgui/hosts/bundles.h"
#include "webgui/hosts/replica.h"
#include "webgui/hosts/spread.h"
#include "webgui/queue/queue.h"

#include <strings.h>

/* News from many hosts shares one step. */
#define GATHERING_MS 20
#define MAX_THREADS 1024
/* Far past any machine, and small enough that sums of them cannot overflow. */
#define MAX_DEVICE_BYTES (GIB * 1024 * 1024)
#define MAX_REPORTED_BUNDLES (2 * (MAX_TENANTS + ADAPTERS_MAX))

/* A poll is also the host's heartbeat, so it is never held for long. */
static int64_t longest_hold_ms(void)
{
    return host_settings.timeout_ms / 3;
}

static void step_shortly(void)
{
    fleet_step_at(monotonic_ms() + GATHERING_MS);
}

static void add_bundles(const struct replica *replica, struct json *bundles)
{
    json_push(bundles, bundle_to_json(&replica->bundle));
    for (size_t i = 0; i < adapters_count(); i++) {
        const struct adapter *adapter = adapters_at(i);
        struct bundle bundle = bundle_of_adapter(adapter->name, adapter->facts.digest);
        if (strcasecmp(adapter->model, replica->bundle.name) == 0)
            json_push(bundles, bundle_to_json(&bundle));
    }
}

/* A host whose copy has failed is not chosen, and goes on trying. */
static bool needs_files(const struct replica *replica)
{
    return replica->chosen || replica->tenant.residence != RESIDENCE_OUT ||
           (replica->allowed &&
            host_bundle_status(replica->host, &replica->bundle).phase == PHASE_FAILED);
}

static struct json *assignments_of(const struct host *host)
{
    struct json *json = json_new_object();
    struct json *replicas = json_set_array(json, "replicas");
    struct json *bundles = json_set_array(json, "bundles"),
                *models = json_set_array(json, "models");
    for (size_t i = 0; i < host->n_replicas; i++) {
        struct json *assignment = replica_assignment(host->replicas[i]);
        if (assignment)
            json_push(replicas, assignment);
        if (needs_files(host->replicas[i]))
            add_bundles(host->replicas[i], bundles);
    }
    MEMBER_EACH (member)
        if (!member->removed)
            json_push(models, json_new_str(member->model.name));
    json_set_int(json, "timeout_ms", host_settings.timeout_ms);

    struct buf text = {0};
    char revision[JOIN_ID_SIZE];
    json_print(&text, json);
    fingerprint(revision, "%s", buf_str(&text));
    json_set_str(json, "revision", revision);
    buf_release(&text);
    return json;
}

static void await_next_poll(void *context)
{
    struct host *host = context;
    int64_t held_ms = CLAMP(wall_ms() - host->contact_ms, 0, longest_hold_ms());
    host->poll = NULL;
    host_expect_within(host, host_settings.timeout_ms - held_ms);
}

static void end_poll(void *context)
{
    struct host *host = context;
    http_reply_json(host->poll, 200, assignments_of(host));
    await_next_poll(host);
}

void agent_offer_assignments(struct host *host)
{
    if (!host->poll || !host->must_look)
        return;
    host->must_look = false;
    struct json *assignments = assignments_of(host);
    if (!str_eq(json_str(assignments, "revision", NULL), host->seen))
        end_poll(host);
    json_free(assignments);
}

static int check_poll(const struct json *poll, struct err *err)
{
    const char *name = json_str(poll, "name", NULL);
    if (json_int(poll, "version", 0) != JOIN_PROTOCOL_VERSION)
        return fail_as(err, ERR_CONFLICT,
                       "this server speaks version %d of the agents' protocol; run Kennel %s on "
                       "this host too",
                       JOIN_PROTOCOL_VERSION, KENNEL_VERSION);
    if (host_name_check(name, "a host's name", err) < 0)
        return -1;
    if (strcasecmp(name, HOST_NAME_OF_SERVER) == 0)
        return fail_invalid(err, "\"%s\" means the server's own machine; choose a --name", name);
    if (!join_id_is_valid(json_str(poll, "instance", NULL)) ||
        !join_id_is_valid(json_str(poll, "incarnation", NULL)))
        return fail_invalid(err, "\"instance\" and \"incarnation\" are 16 hexadecimal digits each");
    if (json_count(json_get(poll, "replicas")) > (size_t)2 * MAX_TENANTS ||
        json_count(json_get(poll, "bundles")) > (size_t)MAX_REPORTED_BUNDLES)
        return fail_as(err, ERR_TOO_LARGE, "a poll lists at most %d replicas and %d bundles",
                       2 * MAX_TENANTS, MAX_REPORTED_BUNDLES);
    /* Until then the list of models is short, and a host would stop and delete those missing. */
    if (defaults_pending())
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
    if (host && str_eq(host->instance, instance) && host->token_id == host_token_of(caller))
        return host;
    if (host && !host->lost) {
        err_set(err, ERR_CONFLICT,
                "another host is called %s; choose a --name, or wait up to %s if that was this one",
                name, format_duration(host_settings.timeout_ms).text);
        return NULL;
    }
    if (host || (all_hosts.count == HOSTS_MAX && (host = longest_lost())))
        host_forget(host, ERR_CONFLICT, "another has taken its place");
    if (all_hosts.count == HOSTS_MAX) {
        err_set(err, ERR_CONFLICT, "the server has its limit of %d hosts", HOSTS_MAX);
        return NULL;
    }
    host = host_add(name);
    STR_COPY(host->instance, instance);
    host->token_id = host_token_of(caller);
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
    if (!devices ||
        (host->has_devices && json_int(devices, "time_ms", 0) == host->machine.report.time_ms))
        return;
    struct err ignored;
    struct device_report *report = xmalloc(sizeof *report);
    if (device_report_from_json(devices, report, &ignored) == 0 && report_is_sane(report)) {
        struct occupants own = host_occupants(host);
        report->cpu.cores = MIN(report->cpu.cores, MAX_THREADS);
        host->machine.cap_bytes = json_int(poll, "memory_bytes", 0);
        host->machine.threads = (int)CLAMP(json_int(poll, "threads", 0), 0, MAX_THREADS);
        machine_adopt(&host->machine, report, &own, MAX(0, json_int(poll, "own_bytes", 0)));
        host->has_devices = true;
        for (size_t i = 0; i < host->n_replicas; i++)
            host->replicas[i]->size_is_known = false;
        step_shortly();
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

static void adopt_replicas(struct host *host)
{
    MEMBER_EACH (member) {
        const struct json *entry = entry_of(host->jobs, member->model.name);
        bool usable = member->model.card && !member->removed && model_can_have_replicas(member);
        struct replica *replica = entry && usable ? replica_add(host, member) : NULL;
        if (replica)
            replica_adopt(replica, entry);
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
    step_shortly();
    return true;
}

static void take_report(struct host *host, const struct caller *caller, const struct json *poll)
{
    bool is_new = !host->contact_ms, leaving = json_bool(poll, "leaving", false);
    STR_COPY(host->address, caller->address);
    STR_COPY(host->kennel_version, json_str(poll, "kennel_version", ""));
    STR_COPY(host->seen, json_str(poll, "seen", ""));
    host_note_contact(host);
    if (leaving != host->leaving)
        step_shortly();
    host->leaving = leaving;
    keep_list(&host->jobs, poll, "replicas");
    bool has_other_files = keep_list(&host->bundles, poll, "bundles");
    if (is_new)
        adopt_replicas(host);
    for (size_t i = 0; i < host->n_replicas; i++) {
        const char *model = host->replicas[i]->bundle.name;
        replica_follow(host->replicas[i], entry_of(host->jobs, model));
        if (has_other_files)
            queue_look_again(model);
    }
    take_devices(host, poll);
}

/* A poll that a partition has held up may arrive after a later one. */
static bool is_stale(struct host *host, const struct json *poll)
{
    const char *incarnation = json_str(poll, "incarnation", "");
    int64_t seq = json_int(poll, "seq", 0);
    if (str_eq(host->incarnation, incarnation) && seq <= host->last_seq)
        return true;
    STR_COPY(host->incarnation, incarnation);
    host->last_seq = seq;
    return false;
}

static bool holds_requests(const struct host *host)
{
    for (size_t i = 0; i < host->n_replicas; i++)
        if (queue_replica_count(host->replicas[i]->bundle.name, host->replicas[i]) > 0)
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
    if (host->poll)
        http_fail_as(host->poll, ERR_CONFLICT, "a later poll has replaced this one");
    host->poll = call;
    host->must_look = true;
    http_on_close(call, await_next_poll, host);
    timer_start(&host->deadline, CLAMP(wait_ms, 0, longest_hold_ms()), end_poll, host);
    agent_offer_assignments(host);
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
