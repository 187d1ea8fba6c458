/* A job file that is made from a template, from its writing until its process is reaped.
 *
 * A file is never changed in place: it is removed, its process is seen to be gone, and only then is
 * the next one written. So there is never a second process, and each tag has one command line. */
#pragma once

#include "lib/common/json.h"

enum derived_state {
    DERIVED_NONE,
    DERIVED_ACTIVE,
    DERIVED_DROPPING, /* its process may still be alive */
};

struct derived_job {
    char name[160];
    char tag[17];
    enum derived_state state;
    bool seen;    /* the watchdog has published a status with this tag */
    bool removed; /* the file is gone */
    int64_t written_ms;
};

/* `template` is "infer" or "models". */
void derived_job_init(struct derived_job *job, const char *template, const char *model);

/* Writes the template with `arguments` after its command line, and with the members of `keys` that
 * it lacks. Takes both; `keys` may be NULL. The job must be DERIVED_NONE. */
int derived_job_write(struct derived_job *job, const char *template, struct json *arguments,
                      struct json *keys, struct err *err);
void derived_job_drop(struct derived_job *job);
/* Moves a dropped job towards DERIVED_NONE, where one that somebody else removed goes too. */
void derived_job_follow(struct derived_job *job);

/* The watchdog's status of this generation, or NULL. */
const struct json *derived_job_status(const struct derived_job *job);
/* Whether the watchdog will not start it again. */
bool derived_job_has_ended(const struct derived_job *job);
/* The same for a status that has come from another host. Each takes NULL. */
const struct json *derived_status_of_tag(const struct json *status, const char *wanted);
bool derived_status_has_ended(const struct json *status);
/* Its process, or 0. */
int derived_job_pid(const struct derived_job *job);

struct json *derived_job_to_json(const struct derived_job *job);
void derived_job_from_json(const struct json *json, struct derived_job *job);

/* Removes the derived files that `is_known` does not claim. */
void derived_jobs_sweep(bool (*is_known)(const char *job));
