/* Runs a job that does one piece of work and publishes a struct progress_file on it: a download, an
 * inspection, a scan, a training or an evaluation. A crash is worth another start, up to three with
 * no progress between them, and the end is told once. */
#pragma once

#include <unistd.h>

#include "lib/common/remedy.h"
#include "webgui/jobs/derived_job.h"
#include "webgui/jobs/step.h"

struct runner {
    struct derived_job job;
    const char *template; /* the job file's, which is also the program's name after "kennel-" */
    const char *model;    /* that its events are about, or NULL; the owner may set it */
    char *report_path;
    struct json *report; /* the last that this job has published, or NULL */
    int crashes;         /* since the work last got further */
    double best_progress;
};

/* The job is kennel-TEMPLATE-NAME. Takes `report_path`. One left by an earlier web process is
 * stopped. */
void runner_init(struct runner *runner, const char *template, const char *name, char *report_path);

/* Inline, since the inference worker has a function of this name, and unit tests link both. */
static inline void runner_release(struct runner *runner)
{
    unlink(runner->report_path);
    free(runner->report_path);
    json_free(runner->report);
}

/* Whether it has no process, and so may be started. */
bool runner_is_idle(const struct runner *runner);
/* The arguments follow `--data DIR`, and end with NULL. `keys` is as for derived_job_write(). */
int runner_start(struct runner *runner, const char *const *arguments, struct json *keys,
                 struct err *err);
void runner_stop(struct runner *runner);

enum runner_news {
    RUNNER_NO_NEWS, /* which covers a crash: start it again once it is idle */
    RUNNER_EXITED,  /* with status 0 */
    RUNNER_FAILED,  /* and *failure says why */
};

/* Call it in each step of step.h. It asks for further steps until the runner is idle. */
enum runner_news runner_follow(struct runner *runner, struct err *failure);
