#include "lib/common/job_report.h"

#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/log.h"
#include "lib/common/remedy.h"
#include "lib/common/units.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#define PROGRESS_INTERVAL_MS 100
#define PUBLISH_INTERVAL_MS 200

static int report_fd = -1;
static _Atomic int64_t next_progress_ms;
static _Atomic bool waiting;

void job_start(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(SIGPIPE, SIG_IGN);

    const char *named = getenv("KENNEL_REPORT_FD");
    struct err ignored;
    int64_t fd;
    if (named && parse_int(named, 3, INT_MAX, &fd, &ignored) == 0 &&
        fcntl((int)fd, F_SETFD, FD_CLOEXEC) == 0)
        report_fd = (int)fd;
    unsetenv("KENNEL_REPORT_FD");
}

static bool report(const char *line)
{
    return report_fd >= 0 && write_all(report_fd, line, strlen(line)) == 0;
}

void job_report_ready(void)
{
    waiting = false;
    report("ready\n");
}

void job_report_progress(void)
{
    int64_t now_ms = monotonic_ms();
    if (!waiting && now_ms < next_progress_ms)
        return;
    waiting = false;
    next_progress_ms = now_ms + PROGRESS_INTERVAL_MS;
    report("progress\n");
}

void job_report_waiting(void)
{
    if (!waiting)
        report("waiting\n");
    waiting = true;
}

void job_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    char *line = xasprintf("say %s\n", text);
    if (!report(line)) {
        puts(text);
        fflush(stdout);
    }
    free(line);
    free(text);
}

bool progress_file_is_due(const struct progress_file *file, const char *phase)
{
    job_report_progress();
    return !str_eq(phase, file->phase) ||
           monotonic_ms() - file->published_ms >= PUBLISH_INTERVAL_MS;
}

void progress_file_publish(struct progress_file *file, const char *phase, double progress,
                           struct json *figures, const struct err *failure)
{
    struct json *json = figures ? figures : json_new_object();
    json_set_str(json, "phase", phase);
    json_set_number(json, "progress", progress);
    json_set_int(json, "pid", getpid());
    json_set_int(json, "time_ms", wall_ms());
    if (failure)
        failure_add_to_json(failure, json);
    struct err err;
    char *folder = file->path ? path_folder(file->path) : NULL;
    if (folder &&
        (folder_create(folder, &err) < 0 ||
         json_publish(file->path, json, PUBLISH_VOLATILE, &err) < 0) &&
        !str_eq(phase, file->phase))
        log_warning("%s", err.message);
    free(folder);
    json_free(json);
    file->phase = phase;
    file->published_ms = monotonic_ms();
    job_report_progress();
}
