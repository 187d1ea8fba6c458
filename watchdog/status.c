/* A job's status file. docs/jobs.md describes its fields. */
#include "lib/common/clock.h"
#include "lib/common/data_reserve.h"
#include "lib/common/file.h"
#include "watchdog/job.h"
#include "watchdog/journal.h"

#include <unistd.h>

static char *waiting_for(const struct job *job)
{
    const struct spec *spec = job->spec;
    if (job->life.state != LIFE_WAITING || !spec)
        return NULL;
    if (job_wants_to_start(job))
        return xstrdup(job->waiting_for);
    if (job->life.due)
        return xasprintf("its night, which begins at %02d:%02d", spec->night.from_s / 3600,
                         spec->night.from_s / 60 % 60);
    if (spec->rules.awaits_flag)
        return xasprintf("the file %s", spec->start_flag);
    return xstrdup("its next period");
}

static struct json *describe(const struct job *job)
{
    const struct lifecycle *life = &job->life;
    const struct spec *spec = job->running_spec ? job->running_spec : job->spec;
    bool will_start = !lifecycle_has_process(life) && lifecycle_deadline(life) != NEVER;
    const char *failure = life->state == LIFE_FAILED ? job->failure : NULL;
    char *awaited = waiting_for(job);

    struct json *status = json_new_object();
    json_set_str(status, "name", job->name);
    json_set_str(status, "file", job->file);
    json_set_str(status, "policy", spec ? policy_names[spec->rules.policy] : NULL);
    json_set_str(status, "state",
                 !spec && job->file_error ? "invalid" : life_state_names[life->state]);
    json_set(status, "pid", job->process.pid ? json_new_int(job->process.pid) : NULL);
    json_set_bool(status, "ready", life->ready);
    json_set(status, "started_ms", life->has_run ? json_new_int(job->started_wall_ms) : NULL);
    json_set_int(status, "restarts", life->restarts);
    json_set_int(status, "crashes", life->crashes);
    json_set(status, "retry_at_ms",
             will_start ? json_new_int(wall_ms() + life->alarm_ms - monotonic_ms()) : NULL);
    json_set_str(status, "waiting_for", awaited);
    json_set_str(status, "tag", spec ? spec->tag : NULL);
    json_set_str(status, "error", job->file_error ? job->file_error : failure);
    json_set(status, "last_exit", json_copy(job->last_exit));
    free(awaited);
    return status;
}

static int publish(const char *path, const struct json *status, struct err *err)
{
    if (json_publish(path, status, PUBLISH_VOLATILE, err) == 0)
        return 0;
    char *folder = path_folder(path);
    int rc = folder_create(folder, err);
    free(folder);
    return rc < 0 ? -1 : json_publish(path, status, PUBLISH_VOLATILE, err);
}

void job_publish_status(struct job *job, const char *data_dir)
{
    static bool failing; /* so that a full disk is reported once */
    char *path = xasprintf("%s/run/jobs/%s.json", data_dir, job->name);
    job->status_stale = false;
    if (job->file || job->running_spec) {
        struct err err;
        data_reserve_fill();
        struct json *status = describe(job);
        job->status_stale = publish(path, status, &err) < 0;
        if (job->status_stale && !failing)
            journal_problem("%s; the jobs go on, but their status is out of date", err.message);
        failing = job->status_stale;
        json_free(status);
    } else {
        unlink(path);
    }
    free(path);
}
