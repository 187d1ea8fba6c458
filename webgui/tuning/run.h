/* The fine-tuning runs. One at a time is trained, registered as an adapter, judged and, if it is
 * better than what serves, activated. How far a run has come is read from its files, so any start
 * can take it up. */
#pragma once

#include "lib/training/run.h"
#include "webgui/adapters/registry.h"
#include "webgui/jobs/rows.h"
#include "webgui/jobs/runner.h"
#include "webgui/sources/source.h"

#define MAX_RUNS 1000

enum run_course { COURSE_WANTED, COURSE_STOPPED, COURSE_DONE, COURSE_FAILED, N_COURSES };

/* What is settled before a run begins. Holds no pointer, so it copies by assignment. */
struct run_plan {
    struct run_settings settings;
    char window[32];    /* the hours in which it may work, or "" for all */
    bool activate;      /* if its verdict is "better" */
    int eval_lines;     /* 0 lets kennel-eval choose */
    int64_t every_ms;   /* how long after its end it is repeated; 0 for never */
    int64_t code_stamp; /* differs once the sources' code does */
    int64_t planned_bytes, train_files, held_out_files;
};

struct run {
    struct link link;
    char name[ROW_NAME_BYTES];
    struct run_plan plan;
    struct json *sources; /* the names in its settings, as a list */
    enum run_course course;
    int64_t created_ms, finished_ms;
    struct run_status training; /* the trainer's last word */
    struct json *verdict;       /* without its examples; or NULL */
    struct err failure;

    int64_t renew_at_ms;
    bool is_renewal;    /* a schedule has started it */
    bool has_refreshed; /* its sources, since its renewal fell due */

    struct runner miner, trainer, judge; /* the first makes examples of the git history */
    char waiting_for[256];
    bool with_registry; /* a change of the adapters is under way, which will call back */
    bool lost_source;   /* one was removed, and the run's copies of the code are gone */
    bool removed, erasing;
    struct http_call *remover;
};

/* Oldest first. */
extern struct list all_runs;
#define RUN_EACH(name) LIST_EACH (name, &all_runs, struct run, link)

/* In any case, removed ones included; or NULL. */
struct run *run_named(const char *name);
/* For the trainer. */
int run_publish_settings(const char *name, const struct run_settings *settings, struct err *err);
struct run *run_new(const char *name, const struct run_plan *plan);
/* Frees the run that `context` is, and retires its name. */
void run_forget(void *context);
bool run_name_is_retired(const char *name);
void run_save(const struct run *run, struct receipt receipt);
bool run_has_file(const struct run *run, const char *file);
/* Whether one of its processes may be alive, or the adapters are being changed for it. */
bool run_is_at_work(const struct run *run);
/* CPU_DEVICE_ID, or its GPU's id. */
const char *run_device(const struct run_settings *settings);
struct json *run_plan_to_json(const struct run_plan *plan);
struct json *run_to_json(const struct run *run);
struct json *runs_to_json(void);
int runs_load(struct err *err);

/* run_plan.c: from a request for a run to what will be done. It changes nothing. */
struct run_proposal {
    struct run_plan plan;
    int64_t train_bytes, held_out_bytes, budget_bytes;
    char note[256]; /* what was given up for the run to fit, or "" */
    bool has_fitting;
    struct run_settings fitting; /* where those asked for do not fit, and these do */
};

/* After a failure, *proposal holds what was settled until then. */
int run_propose(const struct json *body, struct run_proposal *proposal, struct err *err);
/* `refusal` may be NULL. */
struct json *run_proposal_to_json(const struct run_proposal *proposal, const struct err *refusal);
/* Checks the name that is given, or makes one for NULL. */
int run_choose_name(const char *given, const char *model, char name[ROW_NAME_BYTES],
                    struct err *err);

/* run_step.c */
void runs_follow(void);
/* Removes one that has come to rest, with its adapter, and then answers its `remover`, if any. */
void run_remove(struct run *run);

/* renewal.c */
void run_follow_schedule(struct run *run);

/* run_routes.c: [{step, loss}] from the lines of a history file, at most `max_points` of them. Each
 * is the mean of the steps since the one before. As many of the checks' lines are added to
 * `checks`. */
struct json *run_history_points(const char *lines, size_t max_points, struct json *checks);

/* tuning.c: fails if one of the sources in that list, as they were at that time, is removed. */
int sources_check_present(const struct json *names, int64_t since_ms, struct err *err);
/* By its limit. One that nobody has decided on was added to train adapters for everyone. */
bool source_shares_adapters(const struct source *source, const struct caller *caller);
/* Whether an adapter of the run would be closed to someone whom the other one is open to. */
bool run_is_narrower(const struct run *run, const struct adapter *other);
