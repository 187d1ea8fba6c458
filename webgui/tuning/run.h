/* The fine-tuning runs. One at a time is trained, registered as an adapter, judged and, if it is
 * better, activated. How far a run has come is read from its files, so any start can take it up. */
#pragma once

#include "lib/training/run.h"
#include "webgui/tuning/chore.h"
#include "webgui/tuning/ledger.h"

#define MAX_RUNS 1000

enum run_course { COURSE_WANTED, COURSE_STOPPED, COURSE_DONE, COURSE_FAILED, N_COURSES };

/* What is settled before a run begins. Holds no pointer, so it copies by assignment. */
struct run_order {
    struct run_settings settings;
    char window[32]; /* the hours in which it may work, or "" for all */
    bool activate;   /* if its verdict is "better" */
    int eval_lines;  /* 0 lets kennel-eval choose */
    int64_t planned_bytes, train_files, held_out_files;
};

struct run {
    struct link link;
    char name[LEDGER_NAME_BYTES];
    struct run_order order;
    enum run_course course;
    int64_t created_ms, finished_ms;
    struct run_status training; /* the trainer's last word */
    struct json *verdict;       /* without its examples; or NULL */
    struct trouble trouble;

    struct chore trainer, judge;
    char waiting_for[256];
    bool with_registry; /* a change of the adapters is under way, which will call back */
    bool removed, erasing;
    struct http_call *remover;
};

/* Oldest first. */
extern struct list all_runs;
#define RUN_EACH(name) LIST_EACH (name, &all_runs, struct run, link)

/* In any case, removed ones included; or NULL. */
struct run *run_named(const char *name);
/* A run that is wanted and has yet to take its copy of that source; or NULL. */
const struct run *run_needing_source(const char *source);
/* For the trainer. The file also keeps an import from taking the name. */
int run_publish_settings(const char *name, const struct run_settings *settings, struct err *err);
struct run *run_new(const char *name, const struct run_order *order);
/* Frees the run that `context` is. */
void run_forget(void *context);
void run_save(const struct run *run, struct receipt receipt);
bool run_has_file(const struct run *run, const char *file);
/* Whether one of its processes may be alive, or the adapters are being changed for it. */
bool run_is_at_work(const struct run *run);
/* CPU_DEVICE_ID, or its GPU's id. */
const char *run_device(const struct run_settings *settings);
struct json *run_order_to_json(const struct run_order *order);
int runs_load(struct err *err);

/* run_view.c */
struct json *run_to_json(const struct run *run);
struct json *runs_to_json(void);

/* run_step.c */
void runs_follow(void);
