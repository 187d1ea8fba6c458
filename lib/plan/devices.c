#include "lib/plan/devices.h"

#include "lib/common/fields.h"
#include "lib/common/units.h"

#include <strings.h>

#define MAX_REPORT_BYTES MIB

#define REPORT(member, type) FIELD(struct device_report, member, FIELD_##type)
static const struct field report_fields[] = {
    REPORT(time_ms, INT64),        REPORT(driver_version, CHARS),
    REPORT(engine_version, CHARS), REPORT(engine_error, CHARS),
    REPORT(engine_time_ms, INT64), REPORT(gpu_error, CHARS),
    REPORT(kernels_error, CHARS),  {0},
};

#define CPU(member, type) FIELD(struct cpu_device, member, FIELD_##type)
static const struct field cpu_fields[] = {
    CPU(name, CHARS),        CPU(total_bytes, INT64), CPU(free_bytes, INT64),
    CPU(limit_bytes, INT64), CPU(features, CHARS),    CPU(cores, INT),
    CPU(logical_cores, INT), CPU(core_limit, DOUBLE), {0},
};

#define GPU(member, type) FIELD(struct gpu_device, member, FIELD_##type)
static const struct field gpu_fields[] = {
    GPU(id, CHARS),
    GPU(name, CHARS),
    GPU(total_bytes, INT64),
    GPU(free_bytes, INT64),
    GPU(index, INT),
    GPU(pci_address, CHARS),
    GPU(backend, CHARS),
    GPU(nvidia, BOOL),
    GPU(software, BOOL),
    GPU(integrated, BOOL),
    {0},
};

static struct json *reading(int value)
{
    return value < 0 ? json_new_null() : json_new_int(value);
}

static void write_gpu(struct json *json, const struct gpu_device *gpu)
{
    json_set_str(json, "kind", "gpu");
    fields_to_json(gpu_fields, gpu, json);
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
    fields_to_json(report_fields, report, json);
    struct json *devices = json_set_array(json, "devices"), *cpu = json_push_object(devices);
    json_set_str(cpu, "kind", "cpu");
    json_set_str(cpu, "id", CPU_DEVICE_ID);
    fields_to_json(cpu_fields, &report->cpu, cpu);
    for (int i = 0; i < report->n_gpus; i++)
        write_gpu(json_push_object(devices), &report->gpus[i]);
    return json;
}

static int read_gpu(const struct json *json, struct device_report *report, struct err *err)
{
    struct gpu_device *gpu = &report->gpus[report->n_gpus];
    gpu->index = report->n_gpus++;
    gpu->utilization_percent = (int)json_int(json, "utilization_percent", -1);
    gpu->temperature_c = (int)json_int(json, "temperature_c", -1);
    JSON_EACH (process, json_get(json, "processes")) {
        if (gpu->n_processes < MAX_DEVICE_PROCESSES)
            gpu->processes[gpu->n_processes++] = (struct device_process){
                (int)json_int(process, "pid", 0), json_int(process, "used_bytes", 0)};
    }
    return fields_from_json(gpu_fields, gpu, json, err);
}

int device_report_from_json(const struct json *json, struct device_report *report, struct err *err)
{
    *report = (struct device_report){0};
    if (json_int(json, "version", 0) != DEVICE_REPORT_VERSION)
        return fail_invalid(err, "the device report is not of version %d", DEVICE_REPORT_VERSION);
    if (fields_from_json(report_fields, report, json, err) < 0)
        return -1;
    JSON_EACH (device, json_get(json, "devices")) {
        const char *kind = json_str(device, "kind", "");
        if (str_eq(kind, "cpu") && fields_from_json(cpu_fields, &report->cpu, device, err) < 0)
            return -1;
        if (str_eq(kind, "gpu") && report->n_gpus < MAX_GPUS && read_gpu(device, report, err) < 0)
            return -1;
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
