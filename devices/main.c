/* kennel-devices: reports the host's CPU, memory and GPUs, once. */
#include "devices/cpu.h"
#include "devices/probe.h"
#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/job_report.h"
#include "lib/common/log.h"
#include "lib/common/units.h"
#include "lib/kernels/ggml_abi.h"

#include <stdio.h>
#include <strings.h>

#define DRIVER_TIMEOUT_MS 10000
#define ENGINE_RECHECK_MS (5 * 60 * 1000)

static const char usage[] =
    "usage: kennel-devices [--data DIR]\n"
    "Reports the CPU, memory and GPUs as JSON: to DIR/run/devices.json, or else to stdout.\n";

static void ask(probe_fn *probe, const char *what, struct device_report *report)
{
    struct err err;
    int64_t timeout_ms = DRIVER_TIMEOUT_MS;
    const char *setting = getenv("KENNEL_DRIVER_TIMEOUT");
    if (!str_empty(setting) && parse_duration(setting, &timeout_ms, &err) < 0)
        die(EXIT_NO_RETRY, "KENNEL_DRIVER_TIMEOUT: %s", err.message);
    if (probe_apart(probe, what, timeout_ms, report, &err) < 0 && !report->gpu_error[0])
        snprintf(report->gpu_error, sizeof(report->gpu_error),
                 "%s; look for the GPU's errors in dmesg, then reboot or reinstall its driver",
                 err.message);
}

/* Starting CUDA or Vulkan is most of a run's cost, and adds nothing while NVML lists the same GPUs
 * as before and the engine had found no other. */
static bool reuse_engine_check(const struct device_report *last, struct device_report *report)
{
    int64_t age_ms = report->time_ms - last->engine_time_ms;
    if (age_ms < 0 || age_ms > ENGINE_RECHECK_MS || !last->engine_version[0] ||
        last->gpu_error[0] || last->n_gpus != report->n_gpus || getenv("GGML_VK_VISIBLE_DEVICES"))
        return false;
    for (int i = 0; i < report->n_gpus; i++) {
        if (!str_eq(last->gpus[i].id, report->gpus[i].id) || !last->gpus[i].backend[0])
            return false;
    }
    for (int i = 0; i < report->n_gpus; i++)
        STR_COPY(report->gpus[i].backend, last->gpus[i].backend);
    STR_COPY(report->engine_version, last->engine_version);
    report->engine_time_ms = last->engine_time_ms;
    return true;
}

static void explain_unusable(struct device_report *report)
{
    for (int i = 0; i < report->n_gpus && !report->gpu_error[0]; i++) {
        if (!report->gpus[i].backend[0])
            snprintf(report->gpu_error, sizeof(report->gpu_error),
                     "the engine cannot drive GPU %d (%s); build Kennel again with "
                     "`make KENNEL_ENGINE=cuda`, or install NVIDIA's Vulkan driver",
                     report->gpus[i].index, report->gpus[i].name);
    }
}

/* The kernels need AVX2, and one release of ggml, whose private structs they fill. */
static void check_kernels(struct device_report *report)
{
    const char *setting = getenv("KENNEL_KERNELS");
    if (report->engine_version[0] && !str_eq(report->engine_version, GGML_ABI_RELEASE) &&
        strstr(report->cpu.features, "AVX2") && !(setting && strcasecmp(setting, "off") == 0))
        snprintf(report->kernels_error, sizeof(report->kernels_error),
                 "Kennel's CPU kernels are off, so models on the CPU may be much slower: they need "
                 "ggml " GGML_ABI_RELEASE ", and the engine has %s; build with the packaged engine",
                 report->engine_version);
}

static void survey(const struct device_report *last, struct device_report *report)
{
    report->time_ms = wall_ms();
    ask(probe_nvidia, "the NVIDIA driver", report);
    if (!reuse_engine_check(last, report)) {
        report->engine_time_ms = report->time_ms;
        ask(probe_engine, "the engine's GPU back end", report);
    }
    explain_unusable(report);
    /* Last, so that free memory is as fresh as the report's time says. */
    cpu_probe("", &report->cpu);
    check_kernels(report);
    report->time_ms = wall_ms();
}

static int publish(const char *data_dir, const struct json *json, struct err *err)
{
    char *folder = xasprintf("%s/run", data_dir), *path = xasprintf("%s/devices.json", folder);
    int rc = folder_create(folder, err) < 0 ? -1 : json_publish(path, json, PUBLISH_VOLATILE, err);
    free(path);
    free(folder);
    return rc;
}

static void print(const struct json *json)
{
    struct buf text = {0};
    json_print_indented(&text, json);
    puts(buf_str(&text));
    buf_release(&text);
}

int main(int argc, char **argv)
{
    const char *data_dir = argc == 3 && str_eq(argv[1], "--data") ? argv[2] : NULL;
    if (argc > 1 && !data_dir) {
        bool asked = str_eq(argv[1], "--help");
        fputs(usage, asked ? stdout : stderr);
        return asked ? 0 : EXIT_NO_RETRY;
    }
    job_start();

    static struct device_report last, report;
    struct err err;
    if (data_dir && device_report_read(data_dir, &last, &err) < 0)
        last = (struct device_report){0};
    survey(&last, &report);
    if (data_dir && report.gpu_error[0] && !str_eq(report.gpu_error, last.gpu_error))
        log_warning("%s", report.gpu_error);
    if (data_dir && report.kernels_error[0] && !last.kernels_error[0])
        log_warning("%s", report.kernels_error);

    struct json *json = device_report_to_json(&report);
    if (!data_dir)
        print(json);
    else if (publish(data_dir, json, &err) < 0)
        die(1, "%s", err.message);
    json_free(json);
    return 0;
}
