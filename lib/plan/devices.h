/* What a host computes with: the report that kennel-devices publishes as DATA/run/devices.json. */
#pragma once

#include "lib/plan/settings.h"

#define DEVICE_REPORT_VERSION 1
#define MAX_DEVICE_PROCESSES 64
#define CPU_DEVICE_ID "cpu"

struct device_process {
    int pid;
    int64_t used_bytes;
};

struct gpu_device {
    /* NVIDIA's UUID ("GPU-..."), else the engine's PCI address, else its name ("Vulkan0"). */
    char id[64];
    char name[128];
    int index;            /* as nvidia-smi counts, and on from there; it may change at a reboot */
    bool nvidia;          /* its id may go into CUDA_VISIBLE_DEVICES */
    char backend[16];     /* what the engine drives it with, "CUDA" or "Vulkan"; "" if it cannot */
    bool software;        /* an emulation on the CPU, reported only under GGML_VK_VISIBLE_DEVICES */
    bool integrated;      /* it shares the host's memory, so it is used only when named */
    char pci_address[24]; /* "0000:01:00.0", or "" */
    int64_t total_bytes, free_bytes;
    int utilization_percent, temperature_c; /* -1 where unknown */
    int n_processes;
    struct device_process processes[MAX_DEVICE_PROCESSES];
};

struct cpu_device {
    char name[128];
    char features[64]; /* "AVX2 FMA F16C AVX-512" */
    int cores;         /* worth a thread each: physical ones, within affinity and the cgroup */
    int logical_cores;
    double core_limit;   /* the cgroup's quota; 0 for none */
    int64_t limit_bytes; /* the cgroup's; 0 for none */
    int64_t total_bytes; /* the machine's, or that limit if it is lower */
    /* What can be had without swapping. Page cache counts as free, so weights that a running
     * worker has mapped do too. */
    int64_t free_bytes;
};

/* Holds no pointer, so it copies by assignment. */
struct device_report {
    int64_t time_ms;
    struct cpu_device cpu;
    int n_gpus;
    struct gpu_device gpus[MAX_GPUS];
    char driver_version[64]; /* NVIDIA's, or "" */
    char engine_version[64]; /* ggml's, or "" where the engine did not load */
    char engine_error[256];  /* the loader's reason for that */
    int64_t engine_time_ms;  /* when the engine was last asked, which is rarely */
    char gpu_error[512];     /* why GPUs may be missing, with the remedy; "" on a host with none */
    char kernels_error[256]; /* why Kennel's CPU kernels are off under this engine, or "" */
};

/* {"version", "time_ms", "driver_version", "engine_version", "gpu_error", ..., "devices": [the CPU
 * and then each GPU, all with "id", "kind" ("cpu" or "gpu"), "name", "total_bytes", "free_bytes"]}.
 */
struct json *device_report_to_json(const struct device_report *report);
int device_report_from_json(const struct json *json, struct device_report *report, struct err *err);
/* DATA/run/devices.json; ERR_NOT_FOUND before the first report. */
int device_report_read(const char *data_dir, struct device_report *report, struct err *err);

/* By id in any case, or by index as a decimal number; or NULL. */
const struct gpu_device *device_find_gpu(const struct device_report *report, const char *id);
