/* The GPUs that ggml can drive. */
#include "devices/probe.h"

#include "lib/common/paths.h"

#include <dlfcn.h>
#include <ggml-backend.h>
#include <glob.h>
#include <stdio.h>

static struct {
    LIBRARY_FUNCTION(ggml_version);
    LIBRARY_FUNCTION(ggml_backend_load);
    LIBRARY_FUNCTION(ggml_backend_dev_count);
    LIBRARY_FUNCTION(ggml_backend_dev_get);
    LIBRARY_FUNCTION(ggml_backend_dev_type);
    LIBRARY_FUNCTION(ggml_backend_dev_get_props);
    LIBRARY_FUNCTION(ggml_backend_dev_backend_reg);
    LIBRARY_FUNCTION(ggml_backend_reg_name);
} ggml;

#define FIND(name) LIBRARY_LOOK_UP(ggml, library, name)

/* Opens libllama rather than libggml, to find out whether a worker would start. */
static bool open_engine(void)
{
    char *bin = bin_dir(), *path = xasprintf("%s/../engine/lib/libllama.so", bin);
    void *library = dlopen(path, RTLD_NOW);
    free(path);
    free(bin);
    return library && FIND(ggml_version) && FIND(ggml_backend_load) &&
           FIND(ggml_backend_dev_count) && FIND(ggml_backend_dev_get) &&
           FIND(ggml_backend_dev_type) && FIND(ggml_backend_dev_get_props) &&
           FIND(ggml_backend_dev_backend_reg) && FIND(ggml_backend_reg_name);
}

/* Starting Vulkan loads every installed driver, which is wasted on a host with no GPU. */
static bool may_have_vulkan(void)
{
    glob_t nodes;
    bool found = glob("/dev/{dri/renderD*,nvidiactl,dxg}", GLOB_BRACE, NULL, &nodes) == 0;
    globfree(&nodes);
    return found || getenv("GGML_VK_VISIBLE_DEVICES");
}

static struct gpu_device *find_at(struct device_report *report, const char *pci_address)
{
    for (int i = 0; !str_empty(pci_address) && i < report->n_gpus; i++) {
        if (str_eq(report->gpus[i].pci_address, pci_address))
            return &report->gpus[i];
    }
    return NULL;
}

static void add_gpu(struct device_report *report, ggml_backend_dev_t device, const char *backend)
{
    struct ggml_backend_dev_props about = {0};
    ggml.ggml_backend_dev_get_props(device, &about);
    struct gpu_device *gpu = find_at(report, about.device_id);
    /* An NVIDIA GPU that NVML did not list is one that CUDA_VISIBLE_DEVICES hides. */
    bool hidden = report->driver_version[0] && strstr(about.description, "NVIDIA");
    if (!gpu && !hidden && report->n_gpus < MAX_GPUS) {
        int index = report->n_gpus ? report->gpus[report->n_gpus - 1].index + 1 : 0;
        gpu = &report->gpus[report->n_gpus++];
        *gpu = (struct gpu_device){
            .index = index,
            .software = strstr(about.description, "llvmpipe") != NULL,
            .integrated = about.type == GGML_BACKEND_DEVICE_TYPE_IGPU,
            .total_bytes = (int64_t)about.memory_total,
            .free_bytes = (int64_t)MIN(about.memory_free, about.memory_total),
            .utilization_percent = -1,
            .temperature_c = -1,
        };
        STR_COPY(gpu->id, str_empty(about.device_id) ? about.name : about.device_id);
        STR_COPY(gpu->pci_address, about.device_id);
        STR_COPY(gpu->name, about.description);
    }
    if (gpu && !gpu->backend[0])
        STR_COPY(gpu->backend, backend);
}

/* CUDA would make a context on a GPU to tell its memory, so NVML's figures stand. */
static void mark_nvidia(struct device_report *report, const char *backend)
{
    for (int i = 0; i < report->n_gpus; i++) {
        if (report->gpus[i].nvidia)
            STR_COPY(report->gpus[i].backend, backend);
    }
}

void probe_engine(struct device_report *report)
{
    if (!may_have_vulkan())
        setenv("GGML_DISABLE_VULKAN", "1", 1);
    if (!open_engine()) {
        snprintf(report->engine_error, sizeof(report->engine_error), "%s", dlerror());
        return;
    }
    STR_COPY(report->engine_version, ggml.ggml_version());
    const char *extra_backend = getenv("GGML_BACKEND_PATH");
    if (!str_empty(extra_backend))
        ggml.ggml_backend_load(extra_backend);

    for (size_t i = 0; i < ggml.ggml_backend_dev_count(); i++) {
        ggml_backend_dev_t device = ggml.ggml_backend_dev_get(i);
        enum ggml_backend_dev_type type = ggml.ggml_backend_dev_type(device);
        if (type != GGML_BACKEND_DEVICE_TYPE_GPU && type != GGML_BACKEND_DEVICE_TYPE_IGPU)
            continue;
        const char *backend = ggml.ggml_backend_reg_name(ggml.ggml_backend_dev_backend_reg(device));
        if (str_eq(backend, "CUDA") && report->driver_version[0])
            mark_nvidia(report, backend);
        else
            add_gpu(report, device, backend);
    }
}
