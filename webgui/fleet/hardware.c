#include "webgui/fleet/hardware.h"

#include <strings.h>
#include <unistd.h>

#include "lib/common/clock.h"
#include "lib/common/log.h"
#include "lib/common/units.h"
#include "lib/plan/process_memory.h"
#include "webgui/core/config.h"
#include "webgui/fleet/machine.h"
#include "webgui/fleet/member.h"
#include "webgui/fleet/step.h"
#include "webgui/records/events.h"
#include "webgui/jobs/run_folder.h"
#include "webgui/records/warnings.h"

#define DEVICES_JOB "devices"
#define FRESH_MS 2000
#define REFRESH_WAIT_MS 1500
/* How long the first report may take, with its job running and with no such job. */
#define FIRST_REPORT_WAIT_MS 20000
#define NO_JOB_WAIT_MS 2000

static struct {
    bool known, assumed;
    struct machine machine;
    struct {
        char id[64];
        int64_t bytes;
        int pid;
    } reserved;
    int64_t first_asked_ms, refresh_asked_ms;
    int64_t exit_ms; /* by the wall clock, as the report's time is */
} hardware;

const struct device_report *hardware_report(void)
{
    return &hardware.machine.report;
}

const struct capacity *hardware_capacity(void)
{
    return &hardware.machine.capacity;
}

/* The process that holds the model: its worker, or the llama-server that this has started. */
static int computing_pid(const struct member *member)
{
    if (!member->reported_pid)
        return derived_job_pid(&member->worker);
    return member->reported.engine_pid ? member->reported.engine_pid : member->reported_pid;
}

static int64_t own_host_bytes(void)
{
    int64_t bytes = process_anonymous_bytes(hardware.reserved.pid);
    MEMBER_EACH (member)
        bytes += process_anonymous_bytes(computing_pid(member));
    return bytes;
}

static struct occupants occupants(void)
{
    struct occupants found = {.other_pid = hardware.reserved.pid};
    MEMBER_EACH (member) {
        int pid =
            member->reported.engine_pid ? computing_pid(member) : derived_job_pid(&member->worker);
        found.workers[found.count++] = (struct occupant){member->model.name, &member->tenant, pid};
    }
    return found;
}

static void derive_capacity(void)
{
    machine_derive_capacity(&hardware.machine);
    struct plan reserved = {.settings.n_gpus = 1, .gpus[0].total = hardware.reserved.bytes};
    STR_COPY(reserved.settings.gpus[0], hardware.reserved.id);
    if (str_eq(hardware.reserved.id, CPU_DEVICE_ID))
        reserved.host.total = hardware.reserved.bytes;
    budget_subtract(&hardware.machine.capacity.usable, &reserved);
}

void hardware_reserve(const char *device_id, int64_t bytes, int pid)
{
    STR_COPY(hardware.reserved.id, device_id);
    hardware.reserved.bytes = bytes;
    hardware.reserved.pid = bytes > 0 ? pid : 0;
    derive_capacity();
    fleet_step_soon();
}

static void adopt(const struct device_report *report)
{
    struct occupants own = occupants();
    hardware.machine.cap_bytes = config.memory_bytes;
    hardware.machine.threads = fleet_settings.threads;
    machine_adopt(&hardware.machine, report, &own, own_host_bytes());
    hardware.known = true;

    derive_capacity();
    MEMBER_EACH (member)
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
    if (device_report_read(config.data_dir, report, &err) == 0) {
        adopt(report);
        hardware.assumed = false;
    }
    free(report);
    fleet_step_soon();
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
    hardware.assumed = true;
    free(report);
}

bool hardware_is_known(void)
{
    if (hardware.known)
        return true;
    if (!hardware.first_asked_ms)
        hardware.first_asked_ms = monotonic_ms();
    const struct json *job = run_folder_job(DEVICES_JOB), *exit = json_get(job, "last_exit");
    bool failed = json_str(job, "error", NULL) ||
                  (json_type(exit) == JSON_OBJECT && !json_bool(exit, "requested", false) &&
                   json_int(exit, "code", 1) != 0);
    if (failed ||
        fleet_is_due(hardware.first_asked_ms + (job ? FIRST_REPORT_WAIT_MS : NO_JOB_WAIT_MS)))
        assume_cpu();
    return hardware.known;
}

void hardware_refresh(void)
{
    struct err err;
    const struct json *job = run_folder_job(DEVICES_JOB);
    if (job && !json_int(job, "pid", 0) && run_folder_restart_job(DEVICES_JOB, &err) < 0)
        log_warning("%s", err.message);
}

void hardware_note_exit(void)
{
    hardware.exit_ms = wall_ms();
}

bool hardware_is_fresh(void)
{
    int64_t now_ms = monotonic_ms();
    bool fresh = hardware.machine.report.time_ms >= MAX(wall_ms() - FRESH_MS, hardware.exit_ms);
    if (fresh || hardware.assumed || !run_folder_job(DEVICES_JOB)) {
        hardware.refresh_asked_ms = 0;
        return true;
    }
    if (!hardware.refresh_asked_ms ||
        now_ms > hardware.refresh_asked_ms + REFRESH_WAIT_MS + FRESH_MS) {
        hardware.refresh_asked_ms = now_ms;
        hardware_refresh();
    }
    return fleet_is_due(hardware.refresh_asked_ms + REFRESH_WAIT_MS);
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
    for (int g = 0; g < hardware.machine.report.n_gpus; g++)
        buf_printf(&known, "%s%d is %s", g ? ", " : "", g, hardware.machine.report.gpus[g].id);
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
        const struct gpu_device *gpu = device_find_gpu(&hardware.machine.report, gpus->ids[i]);
        if (!gpu)
            return fail_no_gpu(gpus->ids[i], err);
        if (!gpu->backend[0])
            return fail_invalid(err, "the engine cannot drive the GPU %s; see `kennel doctor`",
                                gpu->id);
        STR_COPY(gpus->ids[i], gpu->id);
    }
    for (int i = 1; i < gpus->count; i++)
        if (has_id(gpus, i, gpus->ids[i]))
            return fail_invalid(err, "gpus names %s twice", gpus->ids[i]);
    return 0;
}

struct json *hardware_to_json(void)
{
    struct occupants own = occupants();
    return hardware.known ? machine_to_json(&hardware.machine, &own) : json_new_array();
}

/* What the models hold on one device. */
struct holdings {
    int64_t all, pinned, leaving, idle;
    struct member *oldest_idle;
};

static struct holdings holdings_on(const char *device)
{
    struct holdings held = {0};
    MEMBER_EACH (member) {
        const struct tenant *tenant = &member->tenant;
        const struct device_plan *part = plan_on_device(&tenant->plan, device);
        if (tenant->residence == RESIDENCE_OUT || !part)
            continue;
        held.all += part->total;
        if (tenant->residence == RESIDENCE_LEAVING || member->must_unload) {
            held.leaving += part->total;
        } else if (tenant->pinned) {
            held.pinned += part->total;
        } else if (tenant->residence == RESIDENCE_SERVING && !tenant->busy) {
            held.idle += part->total;
            if (!held.oldest_idle || tenant->last_used_ms < held.oldest_idle->tenant.last_used_ms)
                held.oldest_idle = member;
        }
    }
    return held;
}

static int64_t bytes_on(const struct plan_budget *budget, const char *device)
{
    for (int g = 0; g < budget->n_gpus; g++)
        if (str_eq(budget->gpus[g].id, device))
            return budget->gpus[g].bytes;
    return str_eq(device, CPU_DEVICE_ID) ? budget->host_bytes : 0;
}

int64_t hardware_most_room(const char *device)
{
    return MAX(0, bytes_on(&hardware_capacity()->limit, device) - holdings_on(device).pinned);
}

int64_t hardware_likely_room(const char *device)
{
    return MAX(0, bytes_on(&hardware_capacity()->usable, device) - holdings_on(device).pinned);
}

static void unload(struct member *member, const char *run)
{
    member->must_unload = true;
    member->evictions++;
    fleet_step_soon();
    event_add(EVENT_INFO, "evicted", member->model.name, NULL,
              "%s is unloaded, since the run %s needs its memory", member->model.name, run);
}

bool hardware_make_room(const char *device, int64_t bytes, const char *run, struct err *why)
{
    if (!hardware_is_known()) {
        err_set(why, ERR_MODEL_NOT_READY, "the devices to be measured");
        return false;
    }
    struct holdings held = holdings_on(device);
    int64_t free_bytes = bytes_on(&hardware_capacity()->usable, device) - held.all;
    if (bytes <= free_bytes)
        return true;
    err_set(why, ERR_OUT_OF_MEMORY, "memory on %s: it needs %s, and %s is free", device,
            format_size(bytes).text, format_size(MAX(0, free_bytes)).text);
    if (!held.leaving && held.oldest_idle && bytes <= free_bytes + held.idle && hardware_is_fresh())
        unload(held.oldest_idle, run);
    return false;
}
