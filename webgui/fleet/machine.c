#include "webgui/fleet/machine.h"

static const struct device_process *find_process(const struct gpu_device *gpu, int pid)
{
    for (int i = 0; i < gpu->n_processes; i++)
        if (gpu->processes[i].pid == pid && gpu->processes[i].used_bytes > 0)
            return &gpu->processes[i];
    return NULL;
}

/* What it holds on that device, or NULL. */
static const struct device_plan *share_of(const struct occupant *worker, const char *device_id)
{
    const struct tenant *tenant = worker->tenant;
    return tenant->residence == RESIDENCE_OUT ? NULL : plan_on_device(&tenant->plan, device_id);
}

/* In a container the driver lists other pids, or none; then a loaded worker is taken to use what
 * was planned, and one that is coming or going makes the sum unknown, which is -1. */
static int64_t own_gpu_bytes(const struct gpu_device *gpu, const struct occupants *occupants)
{
    const struct device_process *other = find_process(gpu, occupants->other_pid);
    int64_t bytes = other ? other->used_bytes : 0;
    for (size_t i = 0; i < occupants->count; i++) {
        const struct occupant *worker = &occupants->workers[i];
        const struct device_plan *planned = share_of(worker, gpu->id);
        if (!planned)
            continue;
        const struct device_process *process = find_process(gpu, worker->pid);
        if (!process && worker->tenant->residence != RESIDENCE_SERVING)
            return -1;
        bytes += process ? process->used_bytes : planned->total;
    }
    return bytes;
}

static int64_t others_on_gpu(const struct machine *machine, const struct gpu_device *gpu,
                             const struct occupants *occupants)
{
    int64_t own = own_gpu_bytes(gpu, occupants);
    const struct gpu_device *before = device_find_gpu(&machine->report, gpu->id);
    if (own < 0 && before)
        return machine->others_bytes[1 + (before - machine->report.gpus)];
    return MAX(0, gpu->total_bytes - gpu->free_bytes - MAX(own, 0));
}

static int64_t capped(const struct machine *machine, int64_t bytes)
{
    return machine->cap_bytes > 0 ? MIN(bytes, machine->cap_bytes) : bytes;
}

static void add_gpus(const struct machine *machine, bool integrated, const int64_t *others,
                     struct plan_budget *budget)
{
    for (int g = 0; g < machine->report.n_gpus; g++) {
        const struct gpu_device *gpu = &machine->report.gpus[g];
        if (!gpu->backend[0] || gpu->integrated != integrated)
            continue;
        STR_COPY(budget->gpus[budget->n_gpus].id, gpu->id);
        budget->gpus[budget->n_gpus++].bytes = capped(machine, gpu->total_bytes - others[1 + g]);
    }
}

/* Returns how many of the budget's GPUs are not integrated. */
static int budget_beside(const struct machine *machine, const int64_t *others,
                         struct plan_budget *budget)
{
    const struct cpu_device *cpu = &machine->report.cpu;
    *budget = (struct plan_budget){.cores = machine->threads ? machine->threads : cpu->cores,
                                   .host_bytes = capped(machine, cpu->total_bytes - others[0])};
    add_gpus(machine, false, others, budget);
    int n_offered = budget->n_gpus;
    add_gpus(machine, true, others, budget);
    return n_offered;
}

void machine_derive_capacity(struct machine *machine)
{
    static const int64_t nobody[1 + MAX_GPUS];
    struct capacity *capacity = &machine->capacity;
    budget_beside(machine, nobody, &capacity->limit);
    capacity->n_offered_gpus = budget_beside(machine, machine->others_bytes, &capacity->usable);
}

void machine_adopt(struct machine *machine, const struct device_report *report,
                   const struct occupants *occupants, int64_t own_host_bytes)
{
    int64_t others[1 + MAX_GPUS] = {
        MAX(0, report->cpu.total_bytes - report->cpu.free_bytes - own_host_bytes)};
    for (int g = 0; g < report->n_gpus; g++)
        others[1 + g] = others_on_gpu(machine, &report->gpus[g], occupants);
    memcpy(machine->others_bytes, others, sizeof others);
    machine->report = *report;
    machine_derive_capacity(machine);
}

static int64_t usable_bytes(const struct machine *machine, const char *id)
{
    const struct plan_budget *usable = &machine->capacity.usable;
    for (int g = 0; g < usable->n_gpus; g++)
        if (str_eq(usable->gpus[g].id, id))
            return usable->gpus[g].bytes;
    return str_eq(id, CPU_DEVICE_ID) ? usable->host_bytes : 0;
}

int64_t machine_available_bytes(const struct machine *machine, const struct occupants *occupants,
                                const char *device_id)
{
    int64_t bytes = usable_bytes(machine, device_id);
    for (size_t i = 0; i < occupants->count; i++) {
        const struct device_plan *part = share_of(&occupants->workers[i], device_id);
        bytes -= part ? part->total : 0;
    }
    return MAX(bytes, 0);
}

static void add_memory(const struct machine *machine, const struct occupants *occupants,
                       struct json *device, int64_t others_bytes)
{
    const char *id = json_str(device, "id", "");
    struct json *models = json_set_array(device, "models");
    int64_t planned = 0;
    for (size_t i = 0; i < occupants->count; i++) {
        const struct device_plan *part = share_of(&occupants->workers[i], id);
        if (!part)
            continue;
        int64_t cache = part->kv_cache + part->host_cache;
        struct json *model = json_push_object(models);
        json_set_str(model, "name", occupants->workers[i].name);
        json_set_int(model, "weights_bytes", part->weights);
        json_set_int(model, "cache_bytes", cache);
        json_set_int(model, "compute_bytes", part->total - part->weights - cache);
        json_set_int(model, "total_bytes", part->total);
        planned += part->total;
    }
    json_set_int(device, "other_bytes", others_bytes);
    json_set_int(device, "budget_bytes", usable_bytes(machine, id));
    json_set_int(device, "planned_bytes", planned);
    json_set_int(device, "available_bytes", machine_available_bytes(machine, occupants, id));
}

struct json *machine_to_json(const struct machine *machine, const struct occupants *occupants)
{
    struct json *devices = json_new_array(), *report = device_report_to_json(&machine->report);
    size_t index = 0;
    JSON_EACH (device, json_get(report, "devices"))
        add_memory(machine, occupants, json_push(devices, json_copy(device)),
                   machine->others_bytes[index++]);
    json_free(report);
    return devices;
}
