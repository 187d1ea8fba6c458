#include "webgui/fleet/hardware.h"

#include <strings.h>
#include <unistd.h>

#include "lib/common/children.h"
#include "lib/common/clock.h"
#include "lib/common/log.h"
#include "lib/common/units.h"
#include "lib/plan/worker_job.h"
#include "webgui/core/config.h"
#include "webgui/fleet/engine.h"
#include "webgui/fleet/machine.h"
#include "webgui/fleet/member.h"
#include "webgui/fleet/process.h"
#include "webgui/fleet/replica.h"
#include "webgui/jobs/run_folder.h"
#include "webgui/records/warnings.h"

#define DEVICES_JOB "devices"
/* How long the first report may take, with its job running and with no such job. */
#define FIRST_REPORT_WAIT_MS 20000
#define NO_JOB_WAIT_MS 2000

static struct host *const server = &fleet.server;
static bool run_is_waiting;

const struct device_report *hardware_report(void)
{
    return &server->report;
}

const struct capacity *hardware_capacity(void)
{
    return &server->capacity;
}

int hardware_threads(void)
{
    return server->threads;
}

static void adopt(const struct device_report *report)
{
    int64_t own_bytes = process_anonymous_bytes(server->run_pid);
    REPLICA_ON (replica, server)
        own_bytes += process_anonymous_bytes(machine_pid_of(replica));
    bool is_first = !server->report_ms;
    machine_adopt(server, report, wall_ms() - report->time_ms, own_bytes);
    /* `auto` chooses by the GPUs. */
    MEMBER_EACH (member)
        if (!member->removed && (is_first || !replica_holds_memory(member->local)) &&
            engine_for(member) != member->model.engine)
            member_derive(member);
    if (report->gpu_error[0])
        warning_raise("gpu_error", "%s", report->gpu_error);
    if (report->kernels_error[0])
        warning_raise("kernels_off", "%s", report->kernels_error);
    if (report->engine_error[0])
        warning_raise("engine_error", "%s", report->engine_error);
}

void hardware_read(void)
{
    struct err err;
    struct device_report *report = xmalloc(sizeof *report);
    if (device_report_read(config.data_dir, report, &err) == 0)
        adopt(report);
    free(report);
    fleet_wake();
}

static void assume_cpu(void)
{
    struct device_report *report = xcalloc(1, sizeof *report);
    struct cpu_device *cpu = &report->cpu;
    STR_COPY(cpu->name, "CPU");
    cpu->cores = cpu->logical_cores = MAX(1, sysconf(_SC_NPROCESSORS_ONLN));
    cpu->total_bytes = cpu->free_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    STR_COPY(report->gpu_error, "kennel-devices has given no report, so Kennel plans with the CPU "
                                "and all of its memory; see `kennel logs devices`");
    adopt(report);
    server->report_ms = NEVER;
    free(report);
}

bool hardware_is_known(void)
{
    static int64_t first_asked_ms;
    if (server->report_ms)
        return true;
    first_asked_ms = first_asked_ms ? first_asked_ms : monotonic_ms();
    const struct json *job = run_folder_job(DEVICES_JOB), *exit = json_get(job, "last_exit");
    bool failed = json_str(job, "error", NULL) ||
                  (json_type(exit) == JSON_OBJECT && !json_bool(exit, "requested", false) &&
                   json_int(exit, "code", 1) != 0);
    if (failed || fleet_is_due(first_asked_ms + (job ? FIRST_REPORT_WAIT_MS : NO_JOB_WAIT_MS)))
        assume_cpu();
    return server->report_ms;
}

static bool has_id(const struct gpu_choice *gpus, int count, const char *id)
{
    for (int i = 0; i < count; i++)
        if (strcasecmp(gpus->ids[i], id) == 0)
            return true;
    return false;
}

static int fail_no_gpu(const char *id, struct err *err)
{
    struct buf known = {0};
    for (int g = 0; g < server->report.n_gpus; g++)
        buf_printf(&known, "%s%d is %s", g ? ", " : "", g, server->report.gpus[g].id);
    err_set(err, ERR_INVALID_REQUEST, "there is no GPU %s; %s", id,
            known.len ? known.data : "this host reports none");
    buf_release(&known);
    return -1;
}

int hardware_resolve_gpus(struct gpu_choice *gpus, const struct gpu_choice *kept, struct err *err)
{
    for (int i = 0; i < gpus->count; i++) {
        if (has_id(kept, kept->count, gpus->ids[i]))
            continue;
        const struct gpu_device *gpu = device_find_gpu(&server->report, gpus->ids[i]);
        if (!gpu)
            return fail_no_gpu(gpus->ids[i], err);
        if (!gpu->backend[0])
            return fail_invalid(
                err, "the engine cannot drive the GPU %s" REMEDY "see `kennel doctor`", gpu->id);
        STR_COPY(gpus->ids[i], gpu->id);
    }
    for (int i = 1; i < gpus->count; i++)
        if (has_id(gpus, i, gpus->ids[i]))
            return fail_invalid(err, "gpus names %s twice", gpus->ids[i]);
    return 0;
}

static void write_job(struct replica *replica)
{
    struct member *member = replica->member;
    const struct engine_kind *engine = engine_of(member);
    const struct load_settings *settings = &replica->claim.plan.settings;
    struct json *arguments =
        worker_job_arguments(member->model.name, member->worker.name, settings);
    if (engine->server) {
        struct json *options = model_options_to_json(&member->assignment.options);
        json_set(options, "roles", roles_to_json(member->model.roles));
        json_set_str(options, "engine", engine_name(member->model.engine));
        if (engine->add_options)
            engine->add_options(member, options);
        worker_job_add_options(arguments, options);
    }
    struct err err;
    if (derived_job_write(&member->worker, engine->job_template, arguments,
                          worker_job_gpu_keys(&server->report, settings), &err) < 0)
        replica_fail_with(replica, &err, "mend that, then retry the model");
    else
        STR_COPY(replica->tag, member->worker.tag);
}

static void sync_job(struct replica *replica)
{
    struct derived_job *job = &replica->member->worker;
    bool is_own = job->state == DERIVED_ACTIVE && str_eq(job->tag, replica->tag);
    bool has_ended = is_own && derived_job_has_ended(job);
    replica_take_job(replica, job->state == DERIVED_NONE ? NULL : run_folder_job(job->name));
    /* Somebody has restarted the failed job itself, which needs a plan like any other start. */
    if (is_own && replica->state == REPLICA_FAILED && derived_job_status(job) && !has_ended)
        replica_retry(replica);

    /* A job that has failed for good keeps its file, so that its last lines stay in the status. */
    bool is_kept = has_ended && replica_traits(replica).failed && !replica->member->removed;
    if (job->state == DERIVED_ACTIVE && !is_kept && !(is_own && replica_traits(replica).has_job))
        derived_job_drop(job);
    derived_job_follow(job);
    bool is_due = replica->state == REPLICA_LOADING && !replica->tag[0];
    if (job->state == DERIVED_NONE && is_due)
        write_job(replica);
    else if (job->state == DERIVED_NONE || is_kept)
        replica_handle(replica, UPON_GONE,
                       replica_traits(replica).has_job ? "its job file was removed" : NULL);
}

static void sync_server(struct host *host)
{
    static int64_t answered_ms;
    const struct json *job = run_folder_job(DEVICES_JOB);
    struct err err;
    if (!job && host->report_ms && host->asked_ms > host->report_ms) {
        host->report_ms = NEVER;
        fleet_wake();
    } else if (host->asked_ms > MAX(answered_ms, host->report_ms) && job &&
               !json_int(job, "pid", 0)) {
        answered_ms = host->asked_ms;
        if (run_folder_restart_job(DEVICES_JOB, &err) < 0)
            log_warning("%s", err.message);
    }
    REPLICA_ON (replica, host)
        sync_job(replica);
}

void hardware_start(int threads)
{
    STR_COPY(server->name, HOST_NAME_OF_SERVER);
    server->sync = sync_server;
    server->cap_bytes = config.memory_bytes;
    server->threads = threads;
    list_append(&fleet.hosts, &server->link);
}

static struct plan plan_of_run(const char *device, int64_t bytes)
{
    struct plan plan = {.settings.n_gpus = 1, .gpus[0].total = bytes};
    STR_COPY(plan.settings.gpus[0], device);
    plan.host.total = str_eq(device, CPU_DEVICE_ID) ? bytes : 0;
    return plan;
}

void hardware_reserve(const char *device, int64_t bytes, int pid)
{
    server->run = plan_of_run(device, bytes);
    server->run_pid = bytes > 0 ? pid : 0;
    machine_derive_capacity(server);
    fleet_wake();
}

void hardware_stop_waiting(void)
{
    if (run_is_waiting)
        fleet_wake();
    run_is_waiting = false;
    server->capacity.awaited = (struct plan){0};
}

int64_t hardware_most_room(const char *device)
{
    struct plan_budget room = machine_room_beside_pinned(server, server->capacity.limit);
    return budget_on_device(&room, device);
}

int64_t hardware_likely_room(const char *device)
{
    struct plan_budget room = machine_room_beside_pinned(server, server->capacity.usable);
    return budget_on_device(&room, device);
}

/* What the models could give up on one device, and who is to be asked first. */
struct givers {
    int64_t free_bytes, bytes;
    bool any_leaving;
    struct replica *grown, *oldest_idle;
};

static struct givers givers_on(const char *device)
{
    struct givers found = {.free_bytes = budget_on_device(&server->capacity.usable, device)};
    struct plan usual;
    REPLICA_ON (replica, server) {
        const struct claim *claim = &replica->claim;
        const struct device_plan *part = plan_on_device(&claim->plan, device);
        if (!replica_holds_memory(replica) || !part || claim->weightless)
            continue;
        claim_has_grown(claim, &claim->plan, &usual);
        int64_t growth = part->total - plan_on_device(&usual, device)->total;
        bool is_idle = replica->state == REPLICA_SERVING && !claim->busy && !claim->pinned;
        found.free_bytes -= part->total;
        found.bytes += is_idle ? part->total : growth;
        found.any_leaving |= replica_traits(replica).residence == RESIDENCE_LEAVING;
        found.grown = growth > 0 ? replica : found.grown;
        if (is_idle &&
            (!found.oldest_idle || claim->last_used_ms < found.oldest_idle->claim.last_used_ms))
            found.oldest_idle = replica;
    }
    return found;
}

bool hardware_make_room(const char *device, int64_t bytes, const char *run, struct err *why)
{
    if (!hardware_is_known()) {
        err_set(why, ERR_MODEL_NOT_READY, "the devices to be measured");
        return false;
    }
    struct givers givers = givers_on(device);
    if (bytes <= givers.free_bytes)
        return true;
    err_set(why, ERR_OUT_OF_MEMORY, "memory on %s: it needs %s, and %s is free", device,
            format_size(bytes).text, format_size(MAX(0, givers.free_bytes)).text);
    server->capacity.awaited = plan_of_run(device, bytes);
    run_is_waiting = true;
    if (givers.any_leaving || bytes > givers.free_bytes + givers.bytes || !machine_is_fresh(server))
        return false;
    char *whom = xasprintf("the run %s%s", run, givers.grown ? "" : " needs its memory");
    if (givers.grown)
        replica_shrink(givers.grown, whom);
    else if (givers.oldest_idle)
        replica_evict(givers.oldest_idle, whom);
    free(whom);
    return false;
}
