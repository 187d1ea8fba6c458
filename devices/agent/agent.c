#include "devices/agent/agent.h"

#include "devices/agent/jobs.h"
#include "devices/agent/log_relay.h"
#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/job_report.h"
#include "lib/common/log.h"
#include "lib/common/random.h"
#include "lib/common/server_client.h"
#include "lib/common/units.h"
#include "lib/join/bundle.h"
#include "lib/worker/status.h"

#include <signal.h>
#include <unistd.h>

/* How long the server may hold a poll while something here is about to change. */
#define BUSY_WAIT_MS 150
#define LONGEST_WAIT_MS 60000
#define DEFAULT_TIMEOUT_MS 6000
#define SHORTEST_TIMEOUT_MS 2000
#define LONGEST_TIMEOUT_MS 120000
#define DEFAULT_DRAIN_MS 8000
#define FIRST_RETRY_MS 100
#define LONGEST_RETRY_MS 1000

struct agent {
    const char *data_dir;
    struct json *settings;
    int64_t memory_bytes, threads, drain_ms;
    char incarnation[JOIN_ID_SIZE];
    int64_t seq;

    struct json *assignments; /* the server's last word, or NULL */
    struct json *log;         /* lines that the server has yet to take, or NULL */
    struct json *devices;
    int64_t own_bytes;         /* when that report was first seen */
    int64_t measure, asked_ms; /* the server's last wish for a new report, and when it came */
    bool settled;              /* nothing that it is assigned is on its way */
    bool in_contact;
    struct err trouble; /* why it is not in contact */
};

static struct server_client *server;
static volatile sig_atomic_t stopping;

static void on_signal(__attribute__((unused)) int signal)
{
    stopping = true;
    server_client_interrupt(server); // NOLINT(bugprone-signal-handler): a store and a write()
}

static int read_settings(struct agent *agent, struct err *err)
{
    const char *memory = getenv("KENNEL_MEMORY"), *threads = getenv("KENNEL_THREADS");
    const char *drain = getenv("KENNEL_DRAIN_TIMEOUT");
    if (!(agent->settings = join_file_read(agent->data_dir, JOIN_SETTINGS_FILE)))
        return fail(err, "%s has no %s" REMEDY "start this host with `kennel worker --join URL`",
                    agent->data_dir, JOIN_SETTINGS_FILE);
    if (!str_empty(memory) && parse_size(memory, &agent->memory_bytes, err) < 0)
        return fail_within(err, "KENNEL_MEMORY");
    if (!str_empty(threads) && parse_int(threads, 1, 1024, &agent->threads, err) < 0)
        return fail_within(err, "KENNEL_THREADS");
    if (!str_empty(drain) && parse_duration(drain, &agent->drain_ms, err) < 0)
        return fail_within(err, "KENNEL_DRAIN_TIMEOUT");
    return 0;
}

/* Workers here find the server as they do on its own machine. */
static int publish_address(const struct agent *agent, struct err *err)
{
    struct json *address = json_new_object();
    json_set_str(address, "local_url", json_str(agent->settings, "url", NULL));
    json_set_str(address, "ca_file", json_str(agent->settings, "ca_file", NULL));
    json_set_bool(address, "joined", true);
    json_set_int(address, "pid", getpid());
    int rc = join_file_write(agent->data_dir, "run/server.json", address, PUBLISH_VOLATILE, err);
    json_free(address);
    return rc;
}

/* For `kennel worker --health` and `kennel status`. */
static void publish_state(const struct agent *agent)
{
    struct err ignored;
    struct json *state = json_new_object();
    json_set_int(state, "pid", getpid());
    json_set_int(state, "time_ms", wall_ms());
    json_set_bool(state, "in_contact", agent->in_contact);
    json_set_bool(state, "settled", agent->settled);
    json_set_str(state, "error", agent->in_contact ? NULL : agent->trouble.message);
    join_file_write(agent->data_dir, JOIN_STATE_FILE, state, PUBLISH_VOLATILE, &ignored);
    json_free(state);
}

/* The server plans a load by a report that is newer than its wish. */
static void ask_for_report(struct agent *agent)
{
    struct err err;
    int64_t measure = json_int(agent->assignments, "measure", 0);
    if (measure == agent->measure)
        return;
    agent->measure = measure;
    agent->asked_ms = wall_ms();
    struct json *empty = json_new_object();
    if (join_file_write(agent->data_dir, "run/requests/devices.restart", empty, PUBLISH_VOLATILE,
                        &err) < 0)
        log_warning("%s", err.message);
    json_free(empty);
}

static void read_devices(struct agent *agent, const struct json *replicas)
{
    struct json *devices = join_file_read(agent->data_dir, "run/devices.json");
    if (json_int(devices, "time_ms", 0) != json_int(agent->devices, "time_ms", 0))
        agent->own_bytes = jobs_own_bytes(replicas);
    json_free(agent->devices);
    agent->devices = devices;
}

static bool copies_have_settled(const struct json *assigned, const struct json *copies)
{
    struct bundle bundle;
    struct model_status status;
    struct err ignored;
    JSON_EACH (entry, assigned) {
        if (bundle_from_json(entry, &bundle, &ignored) < 0)
            continue;
        const struct json *copy = json_get(bundle_find(copies, &bundle), "status");
        if (model_status_from_json(copy, &status, &ignored) < 0 || status.phase < PHASE_IDLE)
            return false;
    }
    return true;
}

/* Brings the job files in line with the assignments, and says how everything stands. */
static void add_standing(struct agent *agent, struct json *poll)
{
    struct json *copies = join_file_read(agent->data_dir, JOIN_FETCH_FILE);
    copies = json_set(poll, "bundles", copies ? copies : json_new_array());
    const struct json *replicas =
        json_set(poll, "replicas",
                 jobs_reconcile(agent->data_dir, json_get(agent->assignments, "replicas"), copies));
    ask_for_report(agent);
    read_devices(agent, replicas);
    int64_t measured_ms = json_int(agent->devices, "time_ms", 0);
    json_set_int(poll, "devices_age_ms", wall_ms() - measured_ms);
    json_set(poll, "devices", agent->devices ? json_copy(agent->devices) : NULL);
    json_set_int(poll, "own_bytes", agent->own_bytes);
    agent->settled = agent->assignments && agent->devices && jobs_have_settled(replicas) &&
                     copies_have_settled(json_get(agent->assignments, "bundles"), copies);
}

static struct json *new_poll(struct agent *agent)
{
    struct json *poll = json_new_object();
    json_set_int(poll, "version", JOIN_PROTOCOL_VERSION);
    json_set_str(poll, "kennel_version", KENNEL_VERSION);
    json_set_str(poll, "name", json_str(agent->settings, "name", NULL));
    json_set_str(poll, "instance", json_str(agent->settings, "instance", NULL));
    json_set_str(poll, "incarnation", agent->incarnation);
    json_set_int(poll, "seq", ++agent->seq);
    json_set_str(poll, "seen", json_str(agent->assignments, "revision", ""));
    json_set_int(poll, "memory_bytes", agent->memory_bytes);
    json_set_int(poll, "threads", agent->threads);
    json_set_bool(poll, "leaving", stopping);
    add_standing(agent, poll);
    if (!agent->log)
        agent->log = log_relay_collect(agent->data_dir);
    json_set(poll, "log", json_copy(agent->log));
    bool at_rest = agent->settled && agent->in_contact && !stopping &&
                   json_int(agent->devices, "time_ms", 0) >= agent->asked_ms;
    json_set_int(poll, "wait_ms", at_rest ? LONGEST_WAIT_MS : BUSY_WAIT_MS);
    return poll;
}

/* Takes the poll. */
static struct json *send_poll(struct agent *agent, struct json *poll, struct err *err)
{
    int64_t timeout_ms = json_int(agent->assignments, "timeout_ms", DEFAULT_TIMEOUT_MS);
    struct json *reply =
        server_call(server, "POST", JOIN_POLL_PATH, poll,
                    (int)CLAMP(timeout_ms, SHORTEST_TIMEOUT_MS, LONGEST_TIMEOUT_MS), err);
    json_free(poll);
    if (reply) {
        json_free(agent->log);
        agent->log = NULL;
    }
    return reply;
}

/* Takes the reply. Returns whether it assigns anything new. */
static bool take_assignments(struct agent *agent, struct json *reply)
{
    struct err err;
    bool changed = !agent->assignments || !json_equal(agent->assignments, reply);
    if (changed &&
        join_file_write(agent->data_dir, JOIN_ASSIGNMENTS_FILE, reply, PUBLISH_VOLATILE, &err) < 0)
        die(EXIT_FAILURE, "%s", err.message);
    json_free(agent->assignments);
    agent->assignments = reply;
    return changed;
}

static int poll_once(struct agent *agent, struct err *err)
{
    struct json *reply = send_poll(agent, new_poll(agent), err);
    if (!reply)
        return -1;
    if (json_bool(reply, "left", false)) {
        json_free(reply);
        return fail_as(err, ERR_TIMEOUT, "the host has left");
    }
    if (!join_id_is_valid(json_str(reply, "revision", NULL))) {
        json_free(reply);
        return fail(err, "%s answers, but not as Kennel does",
                    json_str(agent->settings, "url", ""));
    }
    if (!agent->in_contact)
        log_info("in contact with %s, as the host %s", json_str(agent->settings, "url", ""),
                 json_str(agent->settings, "name", ""));
    agent->in_contact = true;
    if (take_assignments(agent, reply))
        agent->settled = false;
    return 0;
}

static bool is_lasting(const struct err *err)
{
    return err->code == ERR_UNAUTHORIZED || err->code == ERR_FORBIDDEN ||
           err->code == ERR_INVALID_REQUEST;
}

static void note_trouble(struct agent *agent, const struct err *err)
{
    if (agent->in_contact || err->code != agent->trouble.code || agent->seq == 1)
        log_warning("%s; trying again", err->message);
    agent->in_contact = false;
    agent->trouble = *err;
}

static int stay_joined(struct agent *agent, struct err *err)
{
    for (int64_t retry_ms = 0; !stopping; sleep_ms(retry_ms)) {
        job_report_progress();
        if (poll_once(agent, err) == 0 || stopping) {
            retry_ms = 0;
        } else if (is_lasting(err)) {
            return fail_as(err, err->code, "the server refuses this host: %s", err->message);
        } else {
            note_trouble(agent, err);
            retry_ms = CLAMP(2 * retry_ms, FIRST_RETRY_MS, LONGEST_RETRY_MS);
        }
        publish_state(agent);
    }
    return 0;
}

/* The server gives this host nothing new, and says when it holds no request. */
static void leave(struct agent *agent)
{
    struct err err;
    bool reachable = agent->in_contact, left = false;
    agent->in_contact = false;
    err_set(&agent->trouble, ERR_CONFLICT, "it is stopping");
    publish_state(agent);
    for (int64_t until_ms = monotonic_ms() + agent->drain_ms; reachable && !left;) {
        struct json *poll = new_poll(agent);
        bool now = monotonic_ms() >= until_ms;
        json_set_bool(poll, "now", now);
        struct json *reply = send_poll(agent, poll, &err);
        /* A signal that came between two polls interrupts the next. */
        reachable = !now && (reply || err.code == ERR_TIMEOUT);
        left = json_bool(reply, "left", false);
        if (reply && !left)
            take_assignments(agent, reply);
        else
            json_free(reply);
    }
}

int agent_run(const char *data_dir, struct err *err)
{
    struct agent agent = {.data_dir = data_dir, .drain_ms = DEFAULT_DRAIN_MS};
    random_hex(agent.incarnation, sizeof agent.incarnation);
    err_set(&agent.trouble, ERR_NETWORK, "it has yet to reach the server");
    agent.assignments = join_file_read(data_dir, JOIN_ASSIGNMENTS_FILE);
    server = server_client_new(data_dir, AS_WORKER);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);

    int rc = read_settings(&agent, err) < 0 || publish_address(&agent, err) < 0 ? -1 : 0;
    if (rc == 0) {
        job_report_ready();
        publish_state(&agent);
        rc = stay_joined(&agent, err);
    }
    if (rc == 0)
        leave(&agent);
    json_free(agent.log);
    json_free(agent.devices);
    json_free(agent.assignments);
    json_free(agent.settings);
    return rc;
}
