#include "webgui/jobs/derived_job.h"

#include <dirent.h>
#include <stdio.h>

#include "lib/common/clock.h"
#include "lib/common/fields.h"
#include "lib/common/job_template.h"
#include "lib/common/random.h"
#include "webgui/core/config.h"
#include "webgui/jobs/run_folder.h"

#define MAX_TEMPLATE_BYTES MIB
/* A file that the watchdog has not answered in this long is taken not to have started anything. */
#define UNSEEN_LIMIT_MS 5000

static const struct field job_fields[] = {
    FIELD(struct derived_job, tag, FIELD_CHARS),
    FIELD(struct derived_job, written_ms, FIELD_INT64),
    {0},
};

void derived_job_init(struct derived_job *job, const char *template, const char *model)
{
    *job = (struct derived_job){0};
    snprintf(job->name, sizeof job->name, "kennel-%s-%s", template, model);
    /* The last process of that name may not have ended yet. */
    if (run_folder_job(job->name)) {
        job->state = DERIVED_DROPPING;
        job->seen = true;
    }
}

int derived_job_write(struct derived_job *job, const char *template, struct json *arguments,
                      struct json *keys, struct err *err)
{
    struct json *file = job_template_fill(config.data_dir, template, arguments, keys, err);
    int rc = -1;
    if (file) {
        random_hex(job->tag, sizeof job->tag);
        json_set_str(file, "tag", job->tag);
        rc = job_file_write(config.data_dir, job->name, file, err);
    }
    if (rc == 0) {
        job->state = DERIVED_ACTIVE;
        job->seen = job->removed = false;
        job->written_ms = monotonic_ms();
    }
    json_free(file);
    json_free(keys);
    json_free(arguments);
    return rc;
}

void derived_job_drop(struct derived_job *job)
{
    if (job->state == DERIVED_ACTIVE)
        job->state = DERIVED_DROPPING;
    run_folder_recheck(0);
}

void derived_job_follow(struct derived_job *job)
{
    if (job->state == DERIVED_NONE)
        return;
    bool known = run_folder_job(job->name);
    job->seen |= derived_job_status(job) != NULL;
    if (job->state == DERIVED_ACTIVE && !(job->seen && !known))
        return;

    /* Until the watchdog has answered the file, no status does not mean no process. */
    int64_t left_ms = job->written_ms + UNSEEN_LIMIT_MS - monotonic_ms();
    if (!job->seen && left_ms > 0) {
        run_folder_recheck(left_ms);
        return;
    }
    if (!job->removed)
        job_file_remove(config.data_dir, job->name);
    job->removed = true;
    if (!known)
        job->state = DERIVED_NONE;
}

const struct json *derived_status_of_tag(const struct json *status, const char *wanted)
{
    const char *tag = json_str(status, "tag", NULL);
    /* A file that the watchdog cannot read has no tag. */
    bool invalid = !tag && str_eq(json_str(status, "state", NULL), "invalid");
    return invalid || str_eq(tag, wanted) ? status : NULL;
}

bool derived_status_has_ended(const struct json *status)
{
    static const char *const ends[] = {"done", "failed", "invalid"};
    return str_index(ends, ARRAY_LEN(ends), json_str(status, "state", NULL)) >= 0;
}

const struct json *derived_job_status(const struct derived_job *job)
{
    return derived_status_of_tag(job->state == DERIVED_NONE ? NULL : run_folder_job(job->name),
                                 job->tag);
}

bool derived_job_has_ended(const struct derived_job *job)
{
    return derived_status_has_ended(derived_job_status(job));
}

int derived_job_pid(const struct derived_job *job)
{
    return job->state == DERIVED_NONE ? 0 : json_int(run_folder_job(job->name), "pid", 0);
}

struct json *derived_job_to_json(const struct derived_job *job)
{
    struct json *json = json_new_object();
    fields_to_json(job_fields, job, json);
    json_set_bool(json, "active", job->state == DERIVED_ACTIVE);
    return json;
}

void derived_job_from_json(const struct json *json, struct derived_job *job)
{
    struct err err;
    fields_from_json(job_fields, job, json, &err);
    char *path = data_path("jobs.d/%s.cfg", job->name);
    struct json *file = json_parse_file(path, MAX_TEMPLATE_BYTES, &err);
    if (file) {
        bool same = str_eq(json_str(file, "tag", NULL), job->tag);
        job->state = same && json_bool(json, "active", false) ? DERIVED_ACTIVE : DERIVED_DROPPING;
        job->seen = run_folder_job(job->name);
    }
    json_free(file);
    free(path);
}

void derived_jobs_sweep(bool (*is_known)(const char *job))
{
    char *path = data_path("jobs.d");
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *file = entry->d_name;
        if (!str_ends_with(file, ".cfg") ||
            !(str_starts_with(file, "kennel-infer-") || str_starts_with(file, "kennel-models-")))
            continue;
        char *name = xstrndup(file, strlen(file) - strlen(".cfg"));
        if (!is_known(name))
            job_file_remove(config.data_dir, name);
        free(name);
    }
    if (folder)
        closedir(folder);
    free(path);
}
