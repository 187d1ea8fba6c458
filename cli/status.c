/* kennel status: is it working, and if not, why not. */
#include "cli/admin_api.h"
#include "cli/command.h"
#include "cli/hosts.h"
#include "cli/model_view.h"
#include "cli/table.h"
#include "cli/worker_state.h"
#include "lib/common/clock.h"
#include "lib/common/data_lock.h"
#include "lib/common/units.h"

#include <dirent.h>
#include <stdio.h>

static struct json *read_watchdog_jobs(const char *data_dir)
{
    struct json *jobs = json_new_array();
    char *folder = xasprintf("%s/run/jobs", data_dir);
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        struct err ignored;
        char *path = xasprintf("%s/%s", folder, entries[i]->d_name);
        struct json *job =
            entries[i]->d_name[0] == '.' ? NULL : json_parse_file(path, MIB, &ignored);
        if (job)
            json_push(jobs, job);
        free(path);
        free(entries[i]);
    }
    free(entries);
    free(folder);
    return jobs;
}

static struct json *worker_status(const char *data_dir)
{
    struct json *status = worker_state_json(data_dir);
    json_set_array(status, "models");
    json_set(status, "jobs", read_watchdog_jobs(data_dir));
    return status;
}

/* Without the web process, the watchdog's own files still say what has become of it. */
static struct json *fetch_status(const char *data_dir, struct err *err)
{
    if (is_worker_data_dir(data_dir))
        return worker_state_check(data_dir, false, err) < 0 && !data_lock_is_held(data_dir)
                   ? NULL
                   : worker_status(data_dir);
    struct admin_request request = {.method = "GET", .route = "/status", .impatient = true};
    struct json *status = cli_ask(data_dir, request, err);
    if (status || err->code != ERR_NETWORK || !data_lock_is_held(data_dir))
        return status;
    status = json_new_object();
    json_set_bool(status, "ready", false);
    json_set_str(status, "error", err->message);
    json_set_array(status, "models");
    json_set(status, "jobs", read_watchdog_jobs(data_dir));
    return status;
}

static void print_devices(const struct json *devices)
{
    if (!json_first(devices))
        return;
    struct table table = {0};
    table_heading(&table, "DEVICE\tFREE\tTOTAL\tNAME");
    JSON_EACH (device, devices) {
        table_row(&table);
        table_cell(&table, "%s", json_str(device, "id", ""));
        table_cell(&table, "%s", format_size(json_int(device, "free_bytes", 0)).text);
        table_cell(&table, "%s", format_size(json_int(device, "total_bytes", 0)).text);
        table_cell(&table, "%s", json_str(device, "name", ""));
    }
    putchar('\n');
    table_print(&table);
}

static void add_last_exit_cell(struct table *table, const struct json *last_exit)
{
    if (json_bool(last_exit, "stalled", false))
        table_cell(table, "stalled");
    else if (json_bool(last_exit, "requested", false))
        table_cell(table, "asked to stop");
    else if (json_get(last_exit, "signal"))
        table_cell(table, "signal %d", (int)json_int(last_exit, "signal", 0));
    else if (last_exit)
        table_cell(table, "code %d", (int)json_int(last_exit, "code", 0));
    else
        table_cell(table, "-");
}

static void add_job_remarks(struct table *table, const struct json *job, int64_t now_ms)
{
    const char *state = json_str(job, "state", "");
    int64_t retry_in_ms = json_int(job, "retry_at_ms", 0) - now_ms;
    struct buf text = {0};
    if (json_get(job, "error"))
        buf_printf(&text, "%s\n", json_str(job, "error", ""));
    if (json_get(job, "waiting_for") && !json_get(job, "retry_at_ms"))
        buf_printf(&text, "waits for %s\n", json_str(job, "waiting_for", ""));
    if (str_eq(state, "backoff"))
        buf_printf(&text, "starts again in %s\n%s", format_duration(MAX(retry_in_ms, 0)).text,
                   json_str(json_get(job, "last_exit"), "stderr_tail", ""));
    if (str_eq(state, "failed"))
        buf_printf(&text, "see `kennel logs %s`", json_str(job, "name", ""));
    table_remark(table, text.data);
    buf_release(&text);
}

static void print_jobs(const struct json *jobs)
{
    int64_t now_ms = wall_ms();
    struct table table = {0};
    table_heading(&table, "JOB\tSTATE\tPID\tUP\tRESTARTS\tLAST EXIT");
    JSON_EACH (job, jobs) {
        int pid = (int)json_int(job, "pid", 0);
        int64_t up_ms = now_ms - json_int(job, "started_ms", now_ms);
        table_row(&table);
        table_cell(&table, "%s", json_str(job, "name", ""));
        table_cell(&table, "%s", json_str(job, "state", ""));
        table_cell(&table, "%.0d", pid);
        table_cell(&table, "%s", pid ? format_duration(MAX(up_ms, 0)).text : "");
        table_cell(&table, "%d", (int)json_int(job, "restarts", 0));
        add_last_exit_cell(&table, json_get(job, "last_exit"));
        add_job_remarks(&table, job, now_ms);
    }
    putchar('\n');
    table_print(&table);
}

static void print_health(const struct json *health)
{
    const struct json *problems = json_get(health, "problems");
    if (!json_first(problems))
        printf("Health: %s.\n", json_str(health, "summary", "unknown"));
    JSON_EACH (problem, problems)
        printf("%s: %s\n", str_eq(json_str(problem, "level", ""), "error") ? "Error" : "Warning",
               json_str(problem, "message", ""));
}

static void print_status(const struct json *status)
{
    const struct json *worker = json_get(status, "worker");
    if (worker) {
        printf("This is the worker host %s, of %s: %s.\n", json_str(worker, "name", ""),
               json_str(worker, "server", ""), json_str(worker, "message", ""));
    } else if (json_get(status, "error")) {
        printf("Kennel is not serving: %s\n", json_str(status, "error", ""));
    } else {
        printf("Kennel %s at %s is %s.\n", json_str(status, "version", ""),
               json_str(status, "url", ""),
               json_bool(status, "ready", false) ? "ready" : "not ready");
        print_health(json_get(status, "health"));
        putchar('\n');
        cli_print_models(json_get(status, "models"));
        if (json_first(json_get(status, "aliases"))) {
            putchar('\n');
            cli_print_aliases(json_get(status, "aliases"));
        }
        print_devices(json_get(status, "devices"));
    }
    if (json_first(json_get(status, "hosts"))) {
        putchar('\n');
        cli_print_hosts(json_get(status, "hosts"));
    }
    print_jobs(json_get(status, "jobs"));
}

static int show_status(const struct invocation *call, struct err *err)
{
    struct json *status = fetch_status(call->data_dir, err);
    if (!status)
        return -1;
    if (flag_value(call, "--json"))
        cli_print_json(status);
    else
        print_status(status);
    json_free(status);
    return 0;
}

const struct command status_command = {
    .name = "status",
    .summary = "Show the models, devices and jobs, and what is wrong",
    .flags = (const struct flag[]){JSON_FLAG, {0}},
    .run = show_status,
};
