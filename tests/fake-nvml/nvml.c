/* A stand-in for libnvidia-ml.so.1. A device's handle is its JSON object. */
#include "tests/fake-nvml/machine.h"

#include <nvml.h>
#include <signal.h>
#include <unistd.h>

#define GPU(device) ((const struct json *)(device))

nvmlReturn_t nvmlInit(void)
{
    const char *fault = json_str(fake_machine(), "fault", "");
    if (str_eq(fault, "crash"))
        raise(SIGABRT);
    while (str_eq(fault, "hang"))
        pause();
    if (str_eq(fault, "mismatch"))
        return NVML_ERROR_LIB_RM_VERSION_MISMATCH;
    return str_eq(fault, "unknown") ? NVML_ERROR_UNKNOWN : NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    return result == NVML_ERROR_LIB_RM_VERSION_MISMATCH ? "Driver/library version mismatch"
           : result == NVML_ERROR_GPU_IS_LOST           ? "GPU is lost"
                                                        : "Unknown Error";
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length)
{
    str_copy(version, length, "575.57.08");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount(unsigned *deviceCount)
{
    *deviceCount = (unsigned)json_count(json_get(fake_machine(), "gpus"));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *device)
{
    *device = (nvmlDevice_t)fake_gpu(index);
    if (json_bool(GPU(*device), "forbidden", false))
        return NVML_ERROR_NO_PERMISSION;
    return json_bool(GPU(*device), "lost", false) ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length)
{
    str_copy(uuid, length, json_str(GPU(device), "uuid", ""));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length)
{
    str_copy(name, length, json_str(GPU(device), "name", "NVIDIA Fake"));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    *pci = (nvmlPciInfo_t){.bus = 1};
    while (fake_gpu(pci->bus - 1) != GPU(device))
        pci->bus++;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    if (json_bool(GPU(device), "unified", false))
        return NVML_ERROR_NOT_SUPPORTED;
    if (json_bool(GPU(device), "mig", false))
        return NVML_ERROR_NO_PERMISSION;
    *memory = (nvmlMemory_t){.total = json_int(GPU(device), "total_mib", 0) * MIB};
    JSON_EACH (process, json_get(GPU(device), "processes"))
        memory->used += json_int(process, "used_mib", 0) * MIB;
    memory->free = memory->total - memory->used;
    return NVML_SUCCESS;
}

static nvmlReturn_t read_sensor(nvmlDevice_t device, const char *key, unsigned *value)
{
    *value = (unsigned)json_int(GPU(device), key, 0);
    return json_get(GPU(device), key) ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    return read_sensor(device, "utilization", &utilization->gpu);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensorType,
                                      unsigned *temp)
{
    if (sensorType != NVML_TEMPERATURE_GPU)
        return NVML_ERROR_INVALID_ARGUMENT;
    return read_sensor(device, "temperature", temp);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned *infoCount,
                                                  nvmlProcessInfo_t *infos)
{
    const struct json *processes = json_get(GPU(device), "processes");
    unsigned room = *infoCount;
    *infoCount = (unsigned)json_count(processes);
    if (*infoCount > room)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    JSON_EACH (process, processes)
        *infos++ = (nvmlProcessInfo_t){.pid = (unsigned)json_int(process, "pid", 0),
                                       .usedGpuMemory = json_int(process, "used_mib", 0) * MIB};
    return NVML_SUCCESS;
}
