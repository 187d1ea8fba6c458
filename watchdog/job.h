/* A job: its file's last good version, its lifecycle and its process, kept in step. */
#pragma once

#include "lib/common/list.h"
#include "watchdog/claim.h"
#include "watchdog/process.h"
#include "watchdog/watch.h"

struct flag_file {
    struct watch watch;
    bool stirred; /* it may have appeared since the last look */
};

struct job {
    struct link link;
    char *name;

    char *file;        /* NULL once it is deleted, or is a template */
    char *file_error;  /* why the file as it stands was refused */
    struct spec *spec; /* the last good version, if any */
    int64_t reload_at_ms;
    int64_t missing_since_ms; /* its file has gone, but an editor may be about to put it back */
    struct watch link_watch;
    struct flag_file start_flag, stop_flag;
    bool in_night;

    struct lifecycle life;
    struct process process;
    struct spec *running_spec; /* the version that the process was started from */
    int64_t started_wall_ms;
    char *waiting_for, *failure;
    struct json *last_exit;
    bool status_stale;
};

struct job *job_new(const char *name) NEVER_NULL;
void job_free(struct job *job);

/* Takes `spec`, or NULL for none. A job whose spec means the same as before is left alone. */
void job_set_spec(struct job *job, struct spec *spec);
/* Steps the lifecycle, and does what it asks. */
void job_handle(struct job *job, enum life_event event);
/* Acts on a run that is over, a deadline that has passed, flag files and the time of day. Returns
 * when the time of day next matters, or NEVER. */
int64_t job_advance(struct job *job, int64_t now_ms);

/* Whether it would start now, if its GPUs were free. */
bool job_wants_to_start(const struct job *job);
struct claim job_claim(const struct spec *spec);
void job_set_waiting_for(struct job *job, const char *text);
/* Replaces DATA/run/jobs/NAME.json; removes it for a job with neither file nor process. */
void job_publish_status(struct job *job, const char *data_dir);
