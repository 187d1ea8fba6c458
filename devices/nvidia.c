/* NVIDIA's GPUs, through the driver's management library. */
#include "devices/probe.h"

#include "devices/cpu.h"

#include <dlfcn.h>
#include <nvml.h>
#include <stdio.h>
#include <strings.h>

#define MAX_LISTED_PROCESSES 1024

static struct {
    LIBRARY_FUNCTION(nvmlInit);
    LIBRARY_FUNCTION(nvmlErrorString);
    LIBRARY_FUNCTION(nvmlSystemGetDriverVersion);
    LIBRARY_FUNCTION(nvmlDeviceGetCount);
    LIBRARY_FUNCTION(nvmlDeviceGetHandleByIndex);
    LIBRARY_FUNCTION(nvmlDeviceGetUUID);
    LIBRARY_FUNCTION(nvmlDeviceGetName);
    LIBRARY_FUNCTION(nvmlDeviceGetPciInfo);
    LIBRARY_FUNCTION(nvmlDeviceGetMemoryInfo);
    LIBRARY_FUNCTION(nvmlDeviceGetUtilizationRates);
    LIBRARY_FUNCTION(nvmlDeviceGetComputeRunningProcesses);
/* CUDA 13 deprecates this for a call that older drivers lack. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    LIBRARY_FUNCTION(nvmlDeviceGetTemperature);
} nvml;

#define FIND(name) LIBRARY_LOOK_UP(nvml, library, name)

static bool find_functions(void *library)
{
    FIND(nvmlDeviceGetComputeRunningProcesses); /* older drivers lack this version of it */
    return FIND(nvmlInit) && FIND(nvmlErrorString) && FIND(nvmlSystemGetDriverVersion) &&
           FIND(nvmlDeviceGetCount) && FIND(nvmlDeviceGetHandleByIndex) &&
           FIND(nvmlDeviceGetUUID) && FIND(nvmlDeviceGetName) && FIND(nvmlDeviceGetPciInfo) &&
           FIND(nvmlDeviceGetMemoryInfo) && FIND(nvmlDeviceGetUtilizationRates) &&
           FIND(nvmlDeviceGetTemperature);
}

static const char *remedy(nvmlReturn_t result)
{
    switch (result) {
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
        return "the driver was upgraded while in use, so reboot";
    case NVML_ERROR_DRIVER_NOT_LOADED:
        return "load the driver (modprobe nvidia), or give the container GPUs (--gpus all)";
    case NVML_ERROR_NO_PERMISSION:
        return "let this user open /dev/nvidia*, and give Kennel whole GPUs, not MIG instances";
    case NVML_ERROR_GPU_IS_LOST:
        return "check its power and cooling, and reboot";
    default:
        return "see what nvidia-smi says; a container that has lost its GPUs needs a restart";
    }
}

static void complain(struct device_report *report, const char *what, nvmlReturn_t result)
{
    snprintf(report->gpu_error, sizeof(report->gpu_error), "%s: %s; %s", what,
             nvml.nvmlErrorString(result), remedy(result));
}

static void read_processes(nvmlDevice_t device, struct gpu_device *gpu)
{
    static nvmlProcessInfo_t listed[MAX_LISTED_PROCESSES];
    unsigned count = MAX_LISTED_PROCESSES;
    if (!nvml.nvmlDeviceGetComputeRunningProcesses ||
        nvml.nvmlDeviceGetComputeRunningProcesses(device, &count, listed) != NVML_SUCCESS)
        return;
    for (unsigned i = 0; i < MIN(count, MAX_DEVICE_PROCESSES); i++) {
        bool known = listed[i].usedGpuMemory != (unsigned long long)NVML_VALUE_NOT_AVAILABLE;
        gpu->processes[gpu->n_processes++] = (struct device_process){
            (int)listed[i].pid, known ? (int64_t)listed[i].usedGpuMemory : 0};
    }
}

/* What a GPU is usable without. */
static void read_extras(nvmlDevice_t device, struct gpu_device *gpu)
{
    nvmlPciInfo_t pci;
    nvmlUtilization_t busy;
    unsigned degrees;
    if (nvml.nvmlDeviceGetName(device, gpu->name, sizeof(gpu->name)) != NVML_SUCCESS)
        STR_COPY(gpu->name, "NVIDIA GPU");
    if (nvml.nvmlDeviceGetPciInfo(device, &pci) == NVML_SUCCESS)
        snprintf(gpu->pci_address, sizeof(gpu->pci_address), "%04x:%02x:%02x.0", pci.domain,
                 pci.bus, pci.device);
    if (nvml.nvmlDeviceGetUtilizationRates(device, &busy) == NVML_SUCCESS)
        gpu->utilization_percent = (int)busy.gpu;
    if (nvml.nvmlDeviceGetTemperature(device, NVML_TEMPERATURE_GPU, &degrees) == NVML_SUCCESS)
        gpu->temperature_c = (int)degrees;
    read_processes(device, gpu);
}

/* A GPU with unified memory, such as the GB10, has none of its own to report. */
static nvmlReturn_t read_memory(nvmlDevice_t device, struct gpu_device *gpu)
{
    nvmlMemory_t memory = {0};
    nvmlReturn_t result = nvml.nvmlDeviceGetMemoryInfo(device, &memory);
    gpu->integrated = result == NVML_ERROR_NOT_SUPPORTED;
    struct cpu_device host = {0};
    if (gpu->integrated)
        cpu_probe("", &host);
    gpu->total_bytes = gpu->integrated ? host.total_bytes : (int64_t)memory.total;
    gpu->free_bytes = gpu->integrated ? host.free_bytes : (int64_t)memory.free;
    return gpu->integrated ? NVML_SUCCESS : result;
}

static nvmlReturn_t read_gpu(unsigned index, struct gpu_device *gpu)
{
    *gpu = (struct gpu_device){
        .index = (int)index, .nvidia = true, .utilization_percent = -1, .temperature_c = -1};
    nvmlDevice_t device;
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    nvmlReturn_t result = nvml.nvmlDeviceGetHandleByIndex(index, &device);
    if (result == NVML_SUCCESS)
        result = nvml.nvmlDeviceGetUUID(device, uuid, sizeof(uuid));
    if (result != NVML_SUCCESS)
        return result;
    STR_COPY(gpu->id, uuid);
    read_extras(device, gpu);
    return read_memory(device, gpu);
}

/* NVML lists every GPU, but an operator who sets CUDA_VISIBLE_DEVICES means Kennel to keep to
 * those. Its entries are indices, or the beginnings of UUIDs. */
static bool is_visible(const struct gpu_device *gpu)
{
    const char *at = getenv("CUDA_VISIBLE_DEVICES");
    char index[16];
    snprintf(index, sizeof(index), "%d", gpu->index);
    for (size_t len; at && *at; at += len + (at[len] == ',')) {
        at += strspn(at, " ");
        len = strcspn(at, ",");
        if ((len == strlen(index) && strncmp(at, index, len) == 0) ||
            (len > strlen("GPU-") && strncasecmp(at, gpu->id, len) == 0))
            return true;
    }
    return !at;
}

void probe_nvidia(struct device_report *report)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!library)
        return;
    if (!find_functions(library)) {
        STR_COPY(report->gpu_error, "the NVIDIA driver is too old to report its GPUs; upgrade it");
        return;
    }
    unsigned count = 0;
    nvmlReturn_t result = nvml.nvmlInit();
    if (result == NVML_SUCCESS)
        result = nvml.nvmlDeviceGetCount(&count);
    if (result != NVML_SUCCESS) {
        complain(report, "the NVIDIA driver does not start", result);
        return;
    }
    nvml.nvmlSystemGetDriverVersion(report->driver_version, sizeof(report->driver_version));
    for (unsigned i = 0, n_others = 0; i < count && report->n_gpus < MAX_GPUS; i++) {
        struct gpu_device *gpu = &report->gpus[report->n_gpus];
        result = read_gpu(i, gpu);
        /* The count includes GPUs that a cgroup keeps for others, as under Slurm. */
        bool is_others = result == NVML_ERROR_NO_PERMISSION && !gpu->id[0];
        n_others += is_others;
        if (result == NVML_SUCCESS) {
            report->n_gpus += is_visible(gpu);
        } else if (!is_others || n_others == count) {
            char what[48];
            snprintf(what, sizeof(what), "GPU %u does not answer", i);
            complain(report, what, result);
        }
    }
}
