/* GET /admin/api/diagnostics: one file to attach to a bug report. Kennel's own programs log no
 * secret and no code. Nobody can say that of an operator's jobs, so only their states go in. */
#include "lib/common/file.h"
#include "lib/common/log_tail.h"
#include "webgui/admin/admin.h"
#include "webgui/admin/status.h"
#include "webgui/core/config.h"
#include "webgui/http/http.h"
#include "webgui/records/events.h"

#include <sys/utsname.h>

static bool is_kennels_own(const char *job)
{
    return str_eq(job, "web") || str_eq(job, "devices") || str_starts_with(job, "kennel-");
}

static void add_log(struct json *logs, const char *job)
{
    json_set(logs, job, log_read_on(config.data_dir, job, &(struct log_place){0}));
}

static void add_jobs(struct json *bundle, const struct json *jobs)
{
    struct json *states = json_set_array(bundle, "jobs"), *logs = json_set_object(bundle, "logs");
    add_log(logs, "watchdog");
    JSON_EACH (job, jobs) {
        struct json *state = json_push(states, json_copy(job));
        if (is_kennels_own(json_str(job, "name", ""))) {
            add_log(logs, json_str(job, "name", ""));
            continue;
        }
        json_remove(state, "error");
        json_remove(json_edit(state, "last_exit"), "stderr_tail");
    }
}

static void add_system(struct json *system)
{
    struct utsname kernel = {0};
    uname(&kernel);
    json_set_str(system, "kernel", kernel.release);
    json_set_str(system, "machine", kernel.machine);
    json_set_bool(system, "in_container",
                  file_exists("/.dockerenv") || file_exists("/run/.containerenv"));
}

static void add_settings(struct json *settings)
{
    json_set_str(settings, "host", config.host);
    json_set_int(settings, "port", config.port);
    json_set_int(settings, "memory_bytes", config.memory_bytes);
    json_set_str(settings, "base_path", config.base_path);
    json_set_bool(settings, "tls", config.tls_cert);
    json_set_bool(settings, "require_keys", config.require_keys);
    json_set_int(settings, "trusted_proxies", (int64_t)config.trusted_proxies.count);
}

static void get_diagnostics(struct http_call *call)
{
    struct json *bundle = status_json(false), *jobs = json_copy(json_get(bundle, "jobs"));
    add_jobs(bundle, jobs);
    json_free(jobs);
    json_set(bundle, "events", events_json(SIZE_MAX));
    add_system(json_set_object(bundle, "system"));
    add_settings(json_set_object(bundle, "settings"));

    struct buf text = {0};
    json_print_indented(&text, bundle);
    http_add_header(call, "Content-Disposition",
                    "attachment; filename=\"kennel-diagnostics.json\"");
    http_reply(call, 200, "application/json", text.data, text.len);
    buf_release(&text);
    json_free(bundle);
}

const struct route diagnostics_routes[] = {
    {"GET", "/admin/api/diagnostics", ACCESS_ADMIN, get_diagnostics, NULL,
     "diagnostics_downloaded"},
    {0},
};
