#include "sources/report.h"

#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/job_report.h"
#include "lib/common/log.h"
#include "lib/common/remedy.h"

#include <unistd.h>

#define PUBLISH_EVERY_MS 200

struct scan_report scan_report_new(const char *data_dir, const char *folder, const char *name)
{
    return (struct scan_report){.path = xasprintf("%s/run/%s/%s.json", data_dir, folder, name)};
}

static struct json *new_status(const char *phase, double progress, const char *detail)
{
    struct json *status = json_new_object();
    json_set_str(status, "phase", phase);
    json_set_number(status, "progress", progress);
    json_set_str(status, "detail", detail);
    json_set_int(status, "pid", getpid());
    json_set_int(status, "time_ms", wall_ms());
    return status;
}

/* Takes the status. */
static void publish(struct scan_report *report, struct json *status)
{
    struct err err;
    char *folder = path_folder(report->path);
    if (folder_create(folder, &err) < 0 ||
        json_publish(report->path, status, PUBLISH_VOLATILE, &err) < 0)
        log_warning("%s", err.message);
    free(folder);
    json_free(status);
    report->published_ms = monotonic_ms();
}

void scan_report_progress(struct scan_report *report, const char *phase, double progress,
                          const char *detail)
{
    job_report_progress();
    if (!report ||
        (str_eq(phase, report->phase) && monotonic_ms() - report->published_ms < PUBLISH_EVERY_MS))
        return;
    report->phase = phase;
    publish(report, new_status(phase, progress, detail));
}

void scan_report_done(struct scan_report *report, struct json *summary, const char *revision)
{
    struct json *status = new_status("done", 1, "");
    json_set(status, "summary", summary);
    json_set_str(status, "revision", *revision ? revision : NULL);
    publish(report, status);
    free(report->path);
}

void scan_report_failure(struct scan_report *report, const struct err *failure)
{
    char cause[sizeof failure->message];
    remedy_copy_cause(failure, cause, sizeof cause);
    struct json *status = new_status("failed", 0, "");
    json_set_str(status, "code", err_code_name(failure->code));
    json_set_str(status, "cause", cause);
    json_set_str(status, "remedy", remedy_of(failure));
    publish(report, status);
    free(report->path);
}
