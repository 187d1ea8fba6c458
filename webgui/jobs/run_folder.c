#include "webgui/jobs/run_folder.h"

#include <dirent.h>
#include <stdalign.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "webgui/core/config.h"
#include "webgui/core/loop.h"

#define MAX_STATUS_BYTES MIB

static struct {
    struct run_listener listener;
    struct watch watch;
    struct timer recheck;
    int run_watch, jobs_watch;
    struct json *jobs;
} folder;

const struct json *run_folder_jobs(void)
{
    return folder.jobs;
}

const struct json *run_folder_job(const char *name)
{
    return json_get(folder.jobs, name);
}

static void tell_listener(__attribute__((unused)) void *context)
{
    folder.listener.job_changed();
}

void run_folder_recheck(int64_t delay_ms)
{
    if (!timer_running(&folder.recheck) || folder.recheck.due_ms > monotonic_ms() + delay_ms)
        timer_start(&folder.recheck, delay_ms, tell_listener, NULL);
}

int run_folder_restart_job(const char *name, struct err *err)
{
    char *path = data_path("run/requests/%s.restart", name);
    int rc = file_publish(path, "", 0, PUBLISH_VOLATILE, err);
    free(path);
    return rc;
}

/* NAME of "NAME.json", which the caller frees; NULL for any other file. */
static char *name_of(const char *file)
{
    if (file[0] == '.' || !str_ends_with(file, ".json"))
        return NULL;
    return xstrndup(file, strlen(file) - strlen(".json"));
}

static void read_job(const char *name)
{
    struct err err;
    char *path = data_path("run/jobs/%s.json", name);
    struct json *status = json_parse_file(path, MAX_STATUS_BYTES, &err);
    if (status)
        json_set(folder.jobs, name, status);
    else if (err.code == ERR_NOT_FOUND)
        json_remove(folder.jobs, name);
    free(path);
}

static void read_all_jobs(void)
{
    json_free(folder.jobs);
    folder.jobs = json_new_object();
    char *path = data_path("run/jobs");
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        char *name = name_of(entries[i]->d_name);
        if (name)
            read_job(name);
        free(name);
        free(entries[i]);
    }
    free(entries);
    free(path);
}

static void take_event(const struct inotify_event *event)
{
    char *name = event->len ? name_of(event->name) : NULL;
    if (event->mask & IN_Q_OVERFLOW) {
        read_all_jobs();
        folder.listener.job_changed();
        folder.listener.devices_changed();
    } else if (name && event->wd == folder.jobs_watch) {
        read_job(name);
        folder.listener.job_changed();
    } else if (event->wd == folder.run_watch && str_eq(name, "devices")) {
        folder.listener.devices_changed();
    }
    free(name);
}

static void on_events(__attribute__((unused)) void *context)
{
    alignas(struct inotify_event) char events[4096];
    ssize_t len = read(folder.watch.fd, events, sizeof events);
    for (ssize_t at = 0; at < len;) {
        const struct inotify_event *event = (const void *)(events + at);
        take_event(event);
        at += sizeof *event + event->len;
    }
}

static int watch_folder(int fd, const char *name, int *watch, struct err *err)
{
    char *path = data_path("%s", name);
    int rc = folder_create(path, err);
    uint32_t events = IN_MOVED_TO | IN_MOVED_FROM | IN_DELETE | IN_CLOSE_WRITE;
    if (rc == 0 && watch && (*watch = inotify_add_watch(fd, path, events)) < 0)
        rc = fail_errno(err, "cannot watch %s (see sysctl fs.inotify.max_user_watches)", path);
    free(path);
    return rc;
}

int run_folder_start(const struct run_listener *listener, struct err *err)
{
    folder.listener = *listener;
    int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "cannot use inotify (see sysctl fs.inotify.max_user_instances)");
    if (watch_folder(fd, "run", &folder.run_watch, err) < 0 ||
        watch_folder(fd, "run/jobs", &folder.jobs_watch, err) < 0 ||
        watch_folder(fd, "run/models", NULL, err) < 0 ||
        watch_folder(fd, "run/requests", NULL, err) < 0 ||
        watch_folder(fd, "jobs.d", NULL, err) < 0) {
        close(fd);
        return -1;
    }
    loop_watch(&folder.watch, fd, EPOLLIN, on_events, NULL);
    read_all_jobs();
    return 0;
}
