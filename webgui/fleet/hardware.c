#include "webgui/fleet/hardware.h"

#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/log.h"
#include "webgui/core/config.h"
#include "webgui/fleet/member.h"
#include "webgui/fleet/run_folder.h"
#include "webgui/fleet/step.h"
#include "webgui/records/warnings.h"

#define DEVICES_JOB "devices"
#define FRESH_MS 2000
#define REFRESH_WAIT_MS 1500
/* How long the first report may take, with its job running and with no such job. */
#define FIRST_REPORT_WAIT_MS 20000
#define NO_JOB_WAIT_MS 2000

static struct {
    bool known, assumed;
    struct device_report report;
    struct capacity capacity;
    /* What other programs use, by the report: the CPU, and then each GPU. */
    int64_t others_bytes[1 + MAX_GPUS];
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
    return &hardware.report;
}

const struct capacity *hardware_capacity(void)
{
    return &hardware.capacity;
}

/* Mapped weights are page cache, which the report already counts as free. */
static int64_t anonymous_bytes(int pid)
{
    struct buf text = {0};
    struct err err;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    const char *line = NULL;
    if (pid > 0 && file_read(path, MIB, &text, &err) == 0)
        line = strstr(buf_str(&text), "RssAnon:");
    int64_t bytes = line ? strtoll(line + strlen("RssAnon:"), NULL, 10) * KIB : 0;
    buf_release(&text);
    return bytes;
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
    int64_t bytes = anonymous_bytes(hardware.reserved.pid);
    MEMBER_EACH(member)
    bytes += anonymous_bytes(computing_pid(member));
    return bytes;
}

static const struct device_process *find_process(const struct gpu_device *gpu, int pid)
{
    for (int i = 0; i < gpu->n_processes; i++)
        if (gpu->processes[i].pid == pid && gpu->processes[i].used_bytes > 0)
            return &gpu->processes[i];
    return NULL;
}

/* In a container the driver lists other pids, or none; then a loaded worker is taken to use what
 * was planned, and one that is coming or going makes the sum unknown, which is -1. */
static int64_t own_gpu_bytes(const struct gpu_device *gpu)
{
    const struct device_process *holder = find_process(gpu, hardware.reserved.pid);
    int64_t bytes = holder ? holder->used_bytes : 0;
    MEMBER_EACH(member)
    {
        const struct device_plan *planned = plan_on_device(&member->tenant.plan, gpu->id);
        if (member->tenant.residence == RESIDENCE_OUT || !planned)
            continue;
        const struct device_process *process =
            find_process(gpu, member->reported.engine_pid ? computing_pid(member)
                                                          : derived_job_pid(&member->worker));
        if (!process && member->tenant.residence != RESIDENCE_SERVING)
            return -1;
        bytes += process ? process->used_bytes : planned->total;
    }
    return bytes;
}

static int64_t others_on_gpu(const struct gpu_device *gpu)
{
    int64_t own = own_gpu_bytes(gpu);
    const struct gpu_device *before = device_find_gpu(&hardware.report, gpu->id);
    if (own < 0 && before)
        return hardware.others_bytes[1 + (before - hardware.report.gpus)];
    return MAX(0, gpu->total_bytes - gpu->free_bytes - MAX(own, 0));
}

static int64_t capped(int64_t bytes)
{
    return config.memory_bytes > 0 ? MIN(bytes, config.memory_bytes) : bytes;
}

static void add_gpus(bool integrated, const int64_t *others, struct plan_budget *budget)
{
    for (int g = 0; g < hardware.report.n_gpus; g++) {
        const struct gpu_device *gpu = &hardware.report.gpus[g];
        if (!gpu->backend[0] || gpu->integrated != integrated)
            continue;
        STR_COPY(budget->gpus[budget->n_gpus].id, gpu->id);
        budget->gpus[budget->n_gpus++].bytes = capped(gpu->total_bytes - others[1 + g]);
    }
}

/* Returns how many of the budget's GPUs are not integrated. */
static int budget_beside(const int64_t *others, struct plan_budget *budget)
{
    const struct cpu_device *cpu = &hardware.report.cpu;
    *budget =
        (struct plan_budget){.cores = fleet_settings.threads ? fleet_settings.threads : cpu->cores,
                             .host_bytes = capped(cpu->total_bytes - others[0])};
    add_gpus(false, others, budget);
    int n_offered = budget->n_gpus;
    add_gpus(true, others, budget);
    return n_offered;
}

static void derive_capacity(void)
{
    static const int64_t nobody[1 + MAX_GPUS];
    struct capacity *capacity = &hardware.capacity;
    budget_beside(nobody, &capacity->limit);
    capacity->n_offered_gpus = budget_beside(hardware.others_bytes, &capacity->usable);

    struct plan reserved = {.settings.n_gpus = 1, .gpus[0].total = hardware.reserved.bytes};
    STR_COPY(reserved.settings.gpus[0], hardware.reserved.id);
    if (str_eq(hardware.reserved.id, CPU_DEVICE_ID))
        reserved.host.total = hardware.reserved.bytes;
    budget_subtract(&capacity->usable, &reserved);
}

void hardware_reserve(const char *device_id, int64_t bytes, int pid)
{
    STR_COPY(hardware.reserved.id, device_id);
    hardware.reserved.bytes = bytes;
    hardware.reserved.pid = bytes > 0 ? pid : 0;
    derive_capacity();
    fleet_step_soon();
}

/* Kennel's own workers are counted by their plans, so their use is given back to what is free. */
static void adopt(const struct device_report *report)
{
    int64_t others[1 + MAX_GPUS] = {
        MAX(0, report->cpu.total_bytes - report->cpu.free_bytes - own_host_bytes())};
    for (int g = 0; g < report->n_gpus; g++)
        others[1 + g] = others_on_gpu(&report->gpus[g]);
    memcpy(hardware.others_bytes, others, sizeof others);
    hardware.report = *report;
    hardware.known = true;

    derive_capacity();
    MEMBER_EACH(member)
    member_derive(member);
    if (report->gpu_error[0])
        warning_raise("gpu_error", "%s", report->gpu_error);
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
    bool fresh = hardware.report.time_ms >= MAX(wall_ms() - FRESH_MS, hardware.exit_ms);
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
    for (int g = 0; g < hardware.report.n_gpus; g++)
        buf_printf(&known, "%s%d is %s", g ? ", " : "", g, hardware.report.gpus[g].id);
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
        const struct gpu_device *gpu = device_find_gpu(&hardware.report, gpus->ids[i]);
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

static int64_t usable_bytes(const char *id)
{
    const struct plan_budget *usable = &hardware.capacity.usable;
    for (int g = 0; g < usable->n_gpus; g++)
        if (str_eq(usable->gpus[g].id, id))
            return usable->gpus[g].bytes;
    return str_eq(id, CPU_DEVICE_ID) ? usable->host_bytes : 0;
}

int64_t hardware_available_bytes(const char *device_id)
{
    int64_t bytes = usable_bytes(device_id);
    MEMBER_EACH(member)
    {
        const struct device_plan *part = plan_on_device(&member->tenant.plan, device_id);
        if (member->tenant.residence != RESIDENCE_OUT && part)
            bytes -= part->total;
    }
    return MAX(bytes, 0);
}

static void add_memory(struct json *device, int64_t others_bytes)
{
    const char *id = json_str(device, "id", "");
    struct json *models = json_set_array(device, "models");
    int64_t planned = 0;
    MEMBER_EACH(member)
    {
        const struct device_plan *part = plan_on_device(&member->tenant.plan, id);
        if (member->tenant.residence == RESIDENCE_OUT || !part)
            continue;
        int64_t cache = part->kv_cache + part->host_cache;
        struct json *model = json_push_object(models);
        json_set_str(model, "name", member->model.name);
        json_set_int(model, "weights_bytes", part->weights);
        json_set_int(model, "cache_bytes", cache);
        json_set_int(model, "compute_bytes", part->total - part->weights - cache);
        json_set_int(model, "total_bytes", part->total);
        planned += part->total;
    }
    json_set_int(device, "other_bytes", others_bytes);
    json_set_int(device, "budget_bytes", usable_bytes(id));
    json_set_int(device, "planned_bytes", planned);
    json_set_int(device, "available_bytes", hardware_available_bytes(id));
}

struct json *hardware_to_json(void)
{
    struct json *devices = json_new_array();
    struct json *report = hardware.known ? device_report_to_json(&hardware.report) : NULL;
    size_t index = 0;
    JSON_EACH (device, json_get(report, "devices"))
        add_memory(json_push(devices, json_copy(device)), hardware.others_bytes[index++]);
    json_free(report);
    return devices;
}
