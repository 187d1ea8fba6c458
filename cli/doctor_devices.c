/* What the device report says of the driver, the engine, the CPU and memory. */
#include "cli/doctor.h"
#include "lib/card/catalogue.h"
#include "lib/common/units.h"
#include "lib/plan/plan.h"

#include <sys/resource.h>

struct finding doctor_driver(const struct patient *patient)
{
    const struct device_report *report = patient->devices;
    if (report->gpu_error[0])
        return doctor_find(VERDICT_WARNING, "Until then, models run on the devices that are left.",
                           "%s", report->gpu_error);
    if (!report->n_gpus)
        return doctor_find(VERDICT_OK, NULL, "no GPU, so models run on the CPU");
    struct buf text = {0};
    if (report->driver_version[0])
        buf_printf(&text, "NVIDIA %s", report->driver_version);
    for (int i = 0; i < report->n_gpus; i++) {
        const struct gpu_device *gpu = &report->gpus[i];
        buf_printf(&text, "%sGPU %d is %s (%s), %s free, through %s", text.len ? "; " : "",
                   gpu->index, gpu->name, gpu->id, format_size(gpu->free_bytes).text, gpu->backend);
    }
    struct finding finding = doctor_find(VERDICT_OK, NULL, "%s", buf_str(&text));
    buf_release(&text);
    return finding;
}

struct finding doctor_engine(const struct patient *patient)
{
    const struct device_report *report = patient->devices;
    if (!report->engine_version[0])
        return doctor_find(
            VERDICT_FAILED,
            "Run `make` again; on a host with no NVIDIA driver, `make KENNEL_ENGINE=cpu`.",
            "libllama does not load: %s",
            report->engine_error[0] ? report->engine_error : report->gpu_error);
    for (int i = 0; i < report->n_gpus; i++) {
        if (report->gpus[i].nvidia && str_eq(report->gpus[i].backend, "Vulkan"))
            return doctor_find(VERDICT_WARNING, "Build with `make KENNEL_ENGINE=cuda`.",
                               "ggml %s drives NVIDIA's GPUs through Vulkan, not CUDA",
                               report->engine_version);
    }
    return doctor_find(VERDICT_OK, NULL, "libllama loads, with ggml %s", report->engine_version);
}

struct finding doctor_cpu(const struct patient *patient)
{
    const struct cpu_device *cpu = &patient->devices->cpu;
    if (!strstr(cpu->features, "AVX2 FMA F16C") && !strstr(cpu->features, "NEON"))
        return doctor_find(
            VERDICT_WARNING, "In a virtual machine, pass the host's CPU type through.",
            "%s has no AVX2, so models on it run several times more slowly", cpu->name);
    if (cpu->core_limit > 0 && cpu->core_limit < 1)
        return doctor_find(VERDICT_WARNING, "Raise the container's CPU limit to 2 or more.",
                           "the cgroup allows %.2f of a core", cpu->core_limit);
    return doctor_find(VERDICT_OK, NULL, "%s with %s; models use %d of its %d threads%s", cpu->name,
                       cpu->features, cpu->cores, cpu->logical_cores,
                       cpu->core_limit > 0 ? ", within the cgroup's quota" : "");
}

static size_t count_fitting_defaults(const struct plan_budget *budget)
{
    size_t count, fitting = 0;
    const struct catalogue_entry *entries = catalogue_entries(&count);
    struct plan_goal goal = {.completion = true};
    for (size_t i = 0; i < count; i++)
        fitting += (entries[i].default_for & ~ROLE_BIT(ROLE_EMBEDDING)) &&
                   plan_largest_context(&entries[i].shape, &goal, budget);
    return fitting;
}

struct finding doctor_memory(const struct patient *patient)
{
    const struct cpu_device *cpu = &patient->devices->cpu;
    struct plan_budget budget = plan_budget_from_report(patient->devices, patient->memory_cap);
    struct rlimit address_space;
    if (!count_fitting_defaults(&budget))
        return doctor_find(VERDICT_WARNING,
                           "Free some memory, raise --memory or the container's limit, or choose a "
                           "small model with `kennel model fit`.",
                           "%s to plan with is too little for any default model",
                           format_size(budget.host_bytes).text);
    if (getrlimit(RLIMIT_AS, &address_space) == 0 &&
        address_space.rlim_cur < (rlim_t)budget.host_bytes)
        return doctor_find(VERDICT_WARNING, "Run `ulimit -v unlimited`, and use --memory instead.",
                           "address space is limited to %s, so a model that fits may fail to load",
                           format_size((int64_t)address_space.rlim_cur).text);
    return doctor_find(VERDICT_OK, NULL, "%s to plan with, of %s%s",
                       format_size(budget.host_bytes).text, format_size(cpu->total_bytes).text,
                       cpu->limit_bytes == cpu->total_bytes ? " that the cgroup allows" : "");
}
