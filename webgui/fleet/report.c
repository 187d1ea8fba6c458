/* The fleet's part of the status and of /metrics. */
#include "lib/common/clock.h"
#include "webgui/fleet/aliases.h"
#include "webgui/fleet/describe.h"
#include "webgui/fleet/fleet.h"
#include "webgui/fleet/machine.h"
#include "webgui/fleet/notes.h"
#include "webgui/fleet/view.h"
#include "webgui/jobs/run_folder.h"

static void begin(struct buf *out, const char *name, const char *help)
{
    buf_printf(out, "# HELP kennel_%s %s\n# TYPE kennel_%s %s\n", name, help, name,
               str_ends_with(name, "_total") ? "counter" : "gauge");
}

/* `more` is further labels, each after a comma. */
static void sample(struct buf *out, const char *name, const char *label, const char *text,
                   const char *more, int64_t value)
{
    buf_printf(out, "kennel_%s{%s=\"", name, label);
    for (const char *at = text; *at; at++) {
        if (strchr("\\\"\n", *at))
            buf_add_char(out, '\\');
        buf_add_char(out, *at == '\n' ? 'n' : *at);
    }
    buf_printf(out, "\"%s} %lld\n", more, (long long)value);
}

static void add_phases(struct buf *out)
{
    begin(out, "model_phase", "1 for the phase that the model is in.");
    MEMBER_EACH (member) {
        for (enum phase phase = 0; phase < N_PHASES; phase++) {
            char *label = xasprintf(",phase=\"%s\"", phase_name(phase));
            sample(out, "model_phase", "model", member->model.name, label,
                   member->model.status.phase == phase);
            free(label);
        }
    }
    begin(out, "model_ready", "1 if the model has served or been evicted.");
    MEMBER_EACH (member)
        sample(out, "model_ready", "model", member->model.name, "", member_is_ready(member));
    begin(out, "model_seconds_since_progress", "For a model that is on its way to serving.");
    MEMBER_EACH (member)
        sample(out, "model_seconds_since_progress", "model", member->model.name, "",
               member_since_progress_ms(member) / 1000);
    begin(out, "model_degraded", "1 if the model runs with less than was asked for.");
    MEMBER_EACH (member)
        sample(out, "model_degraded", "model", member->model.name, "",
               replica_is_degraded(member_speaker(member)));
}

static void add_model_figures(struct buf *out)
{
    static const struct {
        const char *name, *help;
        size_t offset; /* of an int64_t */
    } figures[] = {
        {"model_planned_bytes", "Memory that the model's plan takes when it is loaded.",
         offsetof(struct member, model.planned_bytes)},
        {"model_used_bytes", "The peak resident size of the model's worker.",
         offsetof(struct member, model.status.used_bytes)},
        {"model_loads_total", "Loads that were planned and started.",
         offsetof(struct member, loads)},
        {"model_evictions_total", "Unloads for another model or after the idle time-out.",
         offsetof(struct member, evictions)},
        {"model_crashes_total", "Workers that died.", offsetof(struct member, crashes)},
        {"model_stalls_total", "Workers killed for making no progress.",
         offsetof(struct member, stalls)},
        {"model_out_of_memory_total", "Workers that ran out of memory.",
         offsetof(struct member, ooms)},
    };
    for (size_t i = 0; i < ARRAY_LEN(figures); i++) {
        begin(out, figures[i].name, figures[i].help);
        MEMBER_EACH (member)
            sample(out, figures[i].name, "model", member->model.name, "",
                   *(const int64_t *)((const char *)member + figures[i].offset));
    }
}

static void add_devices(struct buf *out)
{
    static const char *const figures[][2] = {
        {"total_bytes", "The device's memory."},
        {"free_bytes", "What the device reports as free."},
        {"other_bytes", "What other programs use."},
        {"budget_bytes", "What Kennel may plan with."},
        {"planned_bytes", "What the loaded models' plans take."},
    };
    struct json *devices = machine_to_json(&fleet.server);
    for (size_t i = 0; i < ARRAY_LEN(figures); i++) {
        char *name = xasprintf("device_%s", figures[i][0]);
        begin(out, name, figures[i][1]);
        JSON_EACH (device, devices)
            sample(out, name, "device", json_str(device, "id", ""), "",
                   json_int(device, figures[i][0], 0));
        free(name);
    }
    json_free(devices);
}

/* The label is not "job", which Prometheus sets itself. */
static void add_jobs(struct buf *out)
{
    begin(out, "job_restarts_total", "Restarts of a job that is always on.");
    JSON_EACH (job, run_folder_jobs())
        if (str_starts_with(json_str(job, "policy", ""), "always_on"))
            sample(out, "job_restarts_total", "name", json_key(job), "",
                   json_int(job, "restarts", 0));
    begin(out, "job_failed", "1 if the job has failed for good, or its file is in error.");
    JSON_EACH (job, run_folder_jobs()) {
        const char *state = json_str(job, "state", "");
        sample(out, "job_failed", "name", json_key(job), "",
               str_eq(state, "failed") || str_eq(state, "invalid"));
    }
}

static void add_hosts(struct buf *out)
{
    size_t n_lost = 0;
    begin(out, "host_up", "1 unless the worker host is lost.");
    HOST_EACH (host) {
        n_lost += host->lost;
        if (!host_is_server(host))
            sample(out, "host_up", "host", host->name, "", !host->lost);
    }
    begin(out, "hosts_lost", "Worker hosts that are out of contact.");
    buf_printf(out, "kennel_hosts_lost %zu\n", n_lost);
    begin(out, "host_seconds_since_contact", "Since its agent's last poll.");
    HOST_EACH (host)
        if (!host_is_server(host))
            sample(out, "host_seconds_since_contact", "host", host->name, "",
                   MAX(0, wall_ms() - host->contact_ms) / 1000);
}

static void add_replicas(struct buf *out)
{
    static const char *const figures[][2] = {
        {"replica_serving", "1 if the replica takes requests."},
        {"replica_failed", "1 if it has failed, or does not fit."},
        {"replica_running_requests", "Requests that it holds."},
        {"replica_planned_bytes", "Memory that its plan takes."},
    };
    for (size_t i = 0; i < ARRAY_LEN(figures); i++) {
        begin(out, figures[i][0], figures[i][1]);
        MEMBER_EACH (member)
            REPLICA_OF (replica, member) {
                if (replica == member->local || !replica_is_shown(replica))
                    continue;
                const int64_t values[] = {
                    replica->state == REPLICA_SERVING, replica->status.phase == PHASE_FAILED,
                    (int64_t)replica_count_requests(replica), replica_planned_bytes(replica)};
                char *label = xasprintf(",model=\"%s\"", member->model.name);
                sample(out, figures[i][0], "host", replica->host->name, label, values[i]);
                free(label);
            }
    }
}

void fleet_add_metrics(struct buf *out)
{
    add_phases(out);
    add_model_figures(out);
    add_devices(out);
    add_jobs(out);
    add_hosts(out);
    add_replicas(out);
}

void fleet_add_status(struct json *status, bool with_quotes)
{
    struct json *models = json_set_array(status, "models"), *jobs = json_set_array(status, "jobs");
    MEMBER_EACH (member)
        json_push(models, member_to_json(member, with_quotes));
    JSON_EACH (job, run_folder_jobs())
        json_push(jobs, json_copy(job));
    json_set(status, "aliases", aliases_to_json());
    json_set(status, "devices", machine_to_json(&fleet.server));
    json_set(status, "hosts", hosts_to_json());
}
