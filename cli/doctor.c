/* kennel doctor: whether a server would work on this host, and what to do where it would not. */
#include "cli/doctor.h"

#include "cli/table.h"
#include "cli/this_machine.h"
#include "lib/common/units.h"

#include <stdio.h>

static const struct {
    const char *name;
    doctor_check_fn *run;
    bool needs_devices;
} checks[] = {
    {"driver", doctor_driver, true},
    {"engine", doctor_engine, true},
    {"CPU", doctor_cpu, true},
    {"memory", doctor_memory, true},
    {"disk", doctor_disk, false},
    {"port", doctor_port, false},
    {"permissions", doctor_permissions, false},
    {"hub", doctor_hub, false},
};

static const char *const verdict_names[] = {"ok", "warning", "failed"};

struct finding doctor_find(enum verdict verdict, const char *remedy, const char *format, ...)
{
    struct finding finding = {.verdict = verdict, .remedy = verdict == VERDICT_OK ? NULL : remedy};
    va_list args;
    va_start(args, format);
    vsnprintf(finding.text, sizeof(finding.text), format, args);
    va_end(args);
    return finding;
}

static const char *setting(const struct invocation *call, const char *flag, const char *variable,
                           const char *fallback)
{
    const char *value = flag_value(call, flag) ? flag_value(call, flag) : getenv(variable);
    return str_empty(value) ? fallback : value;
}

static int read_patient(const struct invocation *call, struct patient *patient, struct err *err)
{
    int64_t port;
    if (parse_int(setting(call, "--port", "KENNEL_PORT", "8008"), 0, 65535, &port, err) < 0)
        return fail_within(err, "--port");
    patient->port = (int)port;
    patient->host = setting(call, "--host", "KENNEL_HOST", "127.0.0.1");
    patient->data_dir = call->data_dir;
    return cli_memory_cap(call, &patient->memory_cap, err);
}

/* Printed as it is found, since the hub may take seconds. */
static void print_finding(const char *name, const struct finding *finding)
{
    printf("%-8s %-12s %s\n", verdict_names[finding->verdict], name, finding->text);
    if (finding->remedy)
        printf("%-21s %s\n", "", finding->remedy);
    fflush(stdout);
}

static void add_finding(struct json *list, const char *name, const struct finding *finding)
{
    struct json *json = json_push_object(list);
    json_set_str(json, "name", name);
    json_set_str(json, "verdict", verdict_names[finding->verdict]);
    json_set_str(json, "finding", finding->text);
    json_set_str(json, "remedy", finding->remedy);
}

static int doctor(const struct invocation *call, struct err *err)
{
    static struct device_report report;
    struct patient patient = {0};
    if (read_patient(call, &patient, err) < 0)
        return -1;
    if (cli_device_report(&report, err) == 0)
        patient.devices = &report;

    struct json *json = json_new_object(), *list = json_set_array(json, "checks");
    bool healthy = true, as_json = flag_value(call, "--json");
    for (size_t i = 0; i < ARRAY_LEN(checks); i++) {
        struct finding finding =
            checks[i].needs_devices && !patient.devices
                ? doctor_find(VERDICT_FAILED, "Build Kennel again with `make`.", "%s", err->message)
                : checks[i].run(&patient);
        healthy &= finding.verdict != VERDICT_FAILED;
        add_finding(list, checks[i].name, &finding);
        if (!as_json)
            print_finding(checks[i].name, &finding);
    }
    json_set_bool(json, "ok", healthy);
    if (as_json)
        cli_print_json(json);
    json_free(json);
    return healthy ? 0 : 1;
}

static const struct flag flags[] = {
    {.name = "--host", .value = "HOST", .help = "the address that the server would listen on"},
    {.name = "--port", .value = "N", .help = "its port"},
    MEMORY_FLAG,
    JSON_FLAG,
    {0},
};

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Check this host, with a remedy for each fault",
    .flags = flags,
    .run = doctor,
};
