/* A job that does one piece of work and publishes a report on it: a scan, a training or an
 * evaluation. It is started again after a crash, and its end is told once. */
#pragma once

#include "webgui/fleet/derived_job.h"

/* Why a source or a run has failed. An empty cause means that it has not. */
struct trouble {
    char code[32], cause[1024], remedy[512];
};

/* `remedy` may be NULL. */
void trouble_set(struct trouble *trouble, const struct err *err, const char *remedy);
/* null, or {code, cause, remedy}. */
struct json *trouble_to_json(const struct trouble *trouble);
void trouble_from_json(const struct json *json, struct trouble *trouble);

struct chore {
    struct derived_job job;
    const char *template;
    char *report_path;
    struct json *report; /* the last that this job has published, or NULL */
    int crashes;         /* since the work last got further */
    double best_progress;
};

/* Takes `report_path`. A job left by an earlier web process is stopped. */
void chore_init(struct chore *chore, const char *template, const char *name, char *report_path);
void chore_release(struct chore *chore);

/* Whether it has no process, and so may be started. */
bool chore_is_idle(const struct chore *chore);
/* The arguments follow `--data DIR`, and end with NULL. `keys` is as for derived_job_write(). */
int chore_start(struct chore *chore, const char *const *arguments, struct json *keys,
                struct err *err);
void chore_stop(struct chore *chore);

enum chore_news {
    CHORE_NO_NEWS, /* which covers a crash that is worth another start */
    CHORE_EXITED,  /* with status 0 */
    CHORE_FAILED,  /* and *trouble says why */
};

/* For each step. It asks for further steps until the chore is idle. */
enum chore_news chore_follow(struct chore *chore, struct trouble *trouble);
