#include "webgui/fleet/machine.h"

#include "lib/common/clock.h"

#define FRESH_MS 2000
/* A GPU's driver may take seconds to wake. */
#define REPORT_WAIT_MS 1500
#define GPU_REPORT_WAIT_MS 6000

int machine_pid_of(const struct replica *replica)
{
    int engine_pid = replica->reported.engine_pid;
    return !replica->reported_pid ? replica->job_pid
           : engine_pid           ? engine_pid
                                  : replica->reported_pid;
}

static int64_t bytes_of_process(const struct gpu_device *gpu, int pid)
{
    for (int i = 0; i < gpu->n_processes; i++)
        if (gpu->processes[i].pid == pid)
            return gpu->processes[i].used_bytes;
    return 0;
}

static int64_t bytes_of_replica(const struct gpu_device *gpu, const struct replica *replica)
{
    return MAX(bytes_of_process(gpu, machine_pid_of(replica)),
               bytes_of_process(gpu, replica->job_pid));
}

int64_t machine_gpu_bytes_of(const struct replica *replica)
{
    const struct device_report *report = &replica->host->report;
    int64_t bytes = 0;
    for (int g = 0; g < report->n_gpus; g++)
        bytes += bytes_of_replica(&report->gpus[g], replica);
    return bytes;
}

/* What it holds on that device, or NULL. */
static const struct device_plan *share_of(const struct replica *replica, const char *device_id)
{
    bool holds = replica_holds_memory(replica) && !replica->claim.weightless;
    return holds ? plan_on_device(&replica->claim.plan, device_id) : NULL;
}

/* A host's report can arrive after the restarted worker's first word, which must not make a
 * neighbour's memory look like its own. */
static bool has_yet_to_load(const struct replica *replica)
{
    const struct model_status *status = &replica->reported;
    return replica_is_restarting(replica) &&
           (!replica->reported_pid || (status->phase == PHASE_LOADING && status->progress == 0));
}

/* In a container the driver lists other pids, or none. Then a worker that serves is taken to use
 * what was planned. One that is coming or going uses anything up to that, so the last figure for
 * other programs stands as far as it can be true. */
static int64_t others_on_gpu(const struct host *host, const struct gpu_device *gpu)
{
    int64_t most = gpu->total_bytes - gpu->free_bytes - bytes_of_process(gpu, host->run_pid);
    int64_t doubt = 0;
    REPLICA_ON (replica, host) {
        const struct device_plan *planned = share_of(replica, gpu->id);
        int64_t listed = bytes_of_replica(gpu, replica);
        if (planned && (listed || replica->state == REPLICA_SERVING))
            most -= listed ? listed : planned->total;
        else if (planned && !has_yet_to_load(replica))
            doubt += planned->total;
    }
    const struct gpu_device *before = device_find_gpu(&host->report, gpu->id);
    int64_t last = before ? host->others_bytes[1 + (before - host->report.gpus)] : 0;
    return MAX(0, CLAMP(last, most - doubt, most));
}

static int64_t capped(const struct host *host, int64_t bytes)
{
    return host->cap_bytes > 0 ? MIN(bytes, host->cap_bytes) : bytes;
}

static void add_gpus(const struct host *host, bool integrated, const int64_t *others,
                     struct plan_budget *budget)
{
    for (int g = 0; g < host->report.n_gpus; g++) {
        const struct gpu_device *gpu = &host->report.gpus[g];
        if (!gpu->backend[0] || gpu->integrated != integrated)
            continue;
        STR_COPY(budget->gpus[budget->n_gpus].id, gpu->id);
        int64_t bytes = gpu->total_bytes - others[1 + g];
        budget->gpus[budget->n_gpus].capped = capped(host, bytes) < bytes;
        budget->gpus[budget->n_gpus++].bytes = capped(host, bytes);
    }
}

/* Returns how many of the budget's GPUs are not integrated. */
static int budget_beside(const struct host *host, const int64_t *others, struct plan_budget *budget)
{
    const struct cpu_device *cpu = &host->report.cpu;
    *budget = (struct plan_budget){.cores = host->threads ? host->threads : cpu->cores,
                                   .host_bytes = capped(host, cpu->total_bytes - others[0])};
    budget->host_capped = budget->host_bytes < cpu->total_bytes - others[0];
    add_gpus(host, false, others, budget);
    int n_offered = budget->n_gpus;
    add_gpus(host, true, others, budget);
    return n_offered;
}

void machine_derive_capacity(struct host *host)
{
    static const int64_t nobody[1 + MAX_GPUS];
    struct capacity *capacity = &host->capacity;
    budget_beside(host, nobody, &capacity->limit);
    capacity->n_offered_gpus = budget_beside(host, host->others_bytes, &capacity->usable);
    budget_subtract(&capacity->usable, &host->run);
}

void machine_adopt(struct host *host, const struct device_report *report, int64_t age_ms,
                   int64_t own_host_bytes)
{
    int64_t others[1 + MAX_GPUS] = {
        MAX(0, report->cpu.total_bytes - report->cpu.free_bytes - own_host_bytes)};
    for (int g = 0; g < report->n_gpus; g++)
        others[1 + g] = others_on_gpu(host, &report->gpus[g]);
    memcpy(host->others_bytes, others, sizeof others);
    host->report = *report;
    host->report_ms = MAX(1, monotonic_ms() - MAX(age_ms, 0));
    machine_derive_capacity(host);
}

void machine_ask_for_report(struct host *host)
{
    host->asked_ms = monotonic_ms();
    host->must_sync = true;
    fleet_wake();
}

bool machine_is_fresh(struct host *host)
{
    int64_t now_ms = monotonic_ms();
    int64_t wait_ms = host->report.n_gpus ? GPU_REPORT_WAIT_MS : REPORT_WAIT_MS;
    if (host->report_ms >= MAX(now_ms - FRESH_MS, host->exit_ms))
        return true;
    if (host->asked_ms < host->exit_ms || host->asked_ms < host->report_ms ||
        now_ms > host->asked_ms + wait_ms + FRESH_MS)
        machine_ask_for_report(host);
    return fleet_is_due(host->asked_ms + wait_ms);
}

struct plan_budget machine_room(const struct host *host, const struct replica *except)
{
    struct plan_budget room = host->capacity.usable;
    REPLICA_ON (replica, host)
        if (replica != except && replica_holds_memory(replica))
            budget_subtract(&room, &replica->claim.plan);
    return room;
}

struct plan_budget machine_room_beside_pinned(const struct host *host, struct plan_budget budget)
{
    struct plan usual;
    REPLICA_ON (replica, host) {
        if (!replica->claim.pinned || !replica_holds_memory(replica))
            continue;
        claim_has_grown(&replica->claim, &replica->claim.plan, &usual);
        budget_subtract(&budget, &usual);
    }
    return budget;
}

static void add_memory(const struct host *host, struct json *device, int64_t others_bytes)
{
    const char *id = json_str(device, "id", "");
    struct json *models = json_set_array(device, "models");
    int64_t planned = 0, budget = budget_on_device(&host->capacity.usable, id);
    REPLICA_ON (replica, host) {
        const struct device_plan *part = share_of(replica, id);
        if (!part)
            continue;
        int64_t cache = part->kv_cache + part->host_cache;
        struct json *model = json_push_object(models);
        json_set_str(model, "name", replica->member->model.name);
        json_set_int(model, "weights_bytes", part->weights);
        json_set_int(model, "cache_bytes", cache);
        json_set_int(model, "compute_bytes", part->total - part->weights - cache);
        json_set_int(model, "total_bytes", part->total);
        planned += part->total;
    }
    json_set_int(device, "other_bytes", others_bytes);
    json_set_int(device, "budget_bytes", budget);
    json_set_int(device, "planned_bytes", planned);
    json_set_int(device, "available_bytes", MAX(budget - planned, 0));
}

struct json *machine_to_json(const struct host *host)
{
    struct json *devices = json_new_array(), *report = device_report_to_json(&host->report);
    size_t index = 0;
    JSON_EACH (device, host->report_ms ? json_get(report, "devices") : NULL)
        add_memory(host, json_push(devices, json_copy(device)), host->others_bytes[index++]);
    json_free(report);
    return devices;
}
