#include "lib/plan/devices.h"

#include <strings.h>

#include "lib/common/units.h"

#define MAX_REPORT_BYTES MIB

static struct json *push_device(struct json *devices, const char *id, const char *kind,
                                const char *name, int64_t total_bytes, int64_t free_bytes)
{
    struct json *json = json_push_object(devices);
    json_set_str(json, "id", id);
    json_set_str(json, "kind", kind);
    json_set_str(json, "name", name);
    json_set_int(json, "total_bytes", total_bytes);
    json_set_int(json, "free_bytes", free_bytes);
    return json;
}

static void push_cpu(struct json *devices, const struct cpu_device *cpu)
{
    struct json *json =
        push_device(devices, CPU_DEVICE_ID, "cpu", cpu->name, cpu->total_bytes, cpu->free_bytes);
    json_set_str(json, "features", cpu->features);
    json_set_int(json, "cores", cpu->cores);
    json_set_int(json, "logical_cores", cpu->logical_cores);
    json_set_number(json, "core_limit", cpu->core_limit);
    json_set_int(json, "limit_bytes", cpu->limit_bytes);
}

static struct json *reading(int value)
{
    return value < 0 ? json_new_null() : json_new_int(value);
}

static void push_gpu(struct json *devices, const struct gpu_device *gpu)
{
    struct json *json =
        push_device(devices, gpu->id, "gpu", gpu->name, gpu->total_bytes, gpu->free_bytes);
    json_set_int(json, "index", gpu->index);
    json_set_bool(json, "nvidia", gpu->nvidia);
    json_set_str(json, "backend", gpu->backend);
    json_set_bool(json, "software", gpu->software);
    json_set(json, "utilization_percent", reading(gpu->utilization_percent));
    json_set(json, "temperature_c", reading(gpu->temperature_c));
    struct json *processes = json_set_array(json, "processes");
    for (int i = 0; i < gpu->n_processes; i++) {
        struct json *process = json_push_object(processes);
        json_set_int(process, "pid", gpu->processes[i].pid);
        json_set_int(process, "used_bytes", gpu->processes[i].used_bytes);
    }
}

struct json *device_report_to_json(const struct device_report *report)
{
    struct json *json = json_new_object();
    json_set_int(json, "version", DEVICE_REPORT_VERSION);
    json_set_int(json, "time_ms", report->time_ms);
    json_set_str(json, "driver_version", report->driver_version);
    json_set_str(json, "engine_version", report->engine_version);
    json_set_str(json, "gpu_error", report->gpu_error);
    struct json *devices = json_set_array(json, "devices");
    push_cpu(devices, &report->cpu);
    for (int i = 0; i < report->n_gpus; i++)
        push_gpu(devices, &report->gpus[i]);
    return json;
}

static void read_cpu(const struct json *json, struct cpu_device *cpu)
{
    STR_COPY(cpu->name, json_str(json, "name", ""));
    STR_COPY(cpu->features, json_str(json, "features", ""));
    cpu->cores = (int)json_int(json, "cores", 1);
    cpu->logical_cores = (int)json_int(json, "logical_cores", cpu->cores);
    cpu->core_limit = json_number(json, "core_limit", 0);
    cpu->limit_bytes = json_int(json, "limit_bytes", 0);
    cpu->total_bytes = json_int(json, "total_bytes", 0);
    cpu->free_bytes = json_int(json, "free_bytes", 0);
}

static void read_gpu(const struct json *json, int index, struct gpu_device *gpu)
{
    STR_COPY(gpu->id, json_str(json, "id", ""));
    STR_COPY(gpu->name, json_str(json, "name", ""));
    STR_COPY(gpu->backend, json_str(json, "backend", ""));
    gpu->index = (int)json_int(json, "index", index);
    gpu->nvidia = json_bool(json, "nvidia", false);
    gpu->software = json_bool(json, "software", false);
    gpu->total_bytes = json_int(json, "total_bytes", 0);
    gpu->free_bytes = json_int(json, "free_bytes", 0);
    gpu->utilization_percent = (int)json_int(json, "utilization_percent", -1);
    gpu->temperature_c = (int)json_int(json, "temperature_c", -1);
    JSON_EACH (process, json_get(json, "processes")) {
        if (gpu->n_processes < MAX_DEVICE_PROCESSES)
            gpu->processes[gpu->n_processes++] = (struct device_process){
                (int)json_int(process, "pid", 0), json_int(process, "used_bytes", 0)};
    }
}

int device_report_from_json(const struct json *json, struct device_report *report, struct err *err)
{
    *report = (struct device_report){.time_ms = json_int(json, "time_ms", 0)};
    if (json_int(json, "version", 0) != DEVICE_REPORT_VERSION)
        return fail_invalid(err, "the device report is not of version %d", DEVICE_REPORT_VERSION);
    STR_COPY(report->driver_version, json_str(json, "driver_version", ""));
    STR_COPY(report->engine_version, json_str(json, "engine_version", ""));
    STR_COPY(report->gpu_error, json_str(json, "gpu_error", ""));
    JSON_EACH (device, json_get(json, "devices")) {
        const char *kind = json_str(device, "kind", "");
        if (str_eq(kind, "cpu")) {
            read_cpu(device, &report->cpu);
        } else if (str_eq(kind, "gpu") && report->n_gpus < MAX_GPUS) {
            read_gpu(device, report->n_gpus, &report->gpus[report->n_gpus]);
            report->n_gpus++;
        }
    }
    return report->cpu.cores > 0 ? 0 : fail_invalid(err, "the device report lists no CPU");
}

int device_report_read(const char *data_dir, struct device_report *report, struct err *err)
{
    char *path = xasprintf("%s/run/devices.json", data_dir);
    struct json *json = json_parse_file(path, MAX_REPORT_BYTES, err);
    int rc = json ? device_report_from_json(json, report, err) : -1;
    json_free(json);
    free(path);
    return rc;
}

const struct gpu_device *device_find_gpu(const struct device_report *report, const char *id)
{
    struct err ignored;
    int64_t index;
    bool by_index = parse_int(id, 0, INT32_MAX, &index, &ignored) == 0;
    for (int i = 0; i < report->n_gpus; i++) {
        const struct gpu_device *gpu = &report->gpus[i];
        if (by_index ? gpu->index == index : strcasecmp(gpu->id, id) == 0)
            return gpu;
    }
    return NULL;
}
