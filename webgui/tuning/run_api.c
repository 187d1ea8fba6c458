/* The admin API's routes for runs. */
#include <stdio.h>

#include "webgui/adapters/adapters.h"
#include "webgui/tuning/order.h"
#include "webgui/tuning/run_details.h"
#include "webgui/tuning/tuning.h"

#define NAME_PREFIX "run-"

static struct run *api_run(struct http_call *call)
{
    struct run *run = run_named(http_path_parameter(call));
    if (run && !run->removed)
        return run;
    http_fail_as(call, ERR_NOT_FOUND,
                 "there is no run \"%.200s\"; `kennel finetune list` shows them",
                 http_path_parameter(call));
    return NULL;
}

static void reply_saved(struct http_call *call, int status, const struct run *run)
{
    run_save(run, (struct receipt){call, status, run_to_json(run)});
}

static void make_name(char name[LEDGER_NAME_BYTES])
{
    size_t number = all_runs.count;
    do
        snprintf(name, LEDGER_NAME_BYTES, NAME_PREFIX "%zu", ++number);
    while (run_named(name) || adapters_find(name));
}

static int choose_name(const struct json *body, const char *model, char name[LEDGER_NAME_BYTES],
                       struct err *err)
{
    const char *given = NULL;
    if (all_runs.count >= MAX_RUNS)
        return fail_invalid(err, "there are %d runs, the limit; remove old ones", MAX_RUNS);
    if (json_read_str(body, "name", &given, err) < 0 ||
        (given && ledger_check_name(given, err) < 0))
        return -1;
    if (given && run_named(given))
        return fail_as(err, ERR_CONFLICT, "there is a run %s already; give another name", given);
    if (given)
        str_copy(name, LEDGER_NAME_BYTES, given);
    else
        make_name(name);
    return adapters_check_name(name, model, err);
}

static void start_run(struct http_call *call)
{
    struct err err;
    struct run_proposal proposal;
    char name[LEDGER_NAME_BYTES];
    const struct json *body = http_json(call, &err);
    if (!body || run_propose(body, &proposal, &err) < 0 ||
        choose_name(body, proposal.order.settings.model, name, &err) < 0 ||
        run_publish_settings(name, &proposal.order.settings, &err) < 0) {
        http_fail(call, &err);
        return;
    }
    http_audit_subject(call, name);
    reply_saved(call, 201, run_new(name, &proposal.order));
}

static void plan_run(struct http_call *call)
{
    struct err err;
    struct run_proposal proposal;
    const struct json *body = http_json(call, &err);
    if (!body) {
        http_fail(call, &err);
        return;
    }
    bool refused = run_propose(body, &proposal, &err) < 0;
    http_reply_json(call, 200, run_proposal_to_json(&proposal, refused ? &err : NULL));
}

static void stop_run(struct http_call *call)
{
    struct run *run = api_run(call);
    if (run && run->course != COURSE_WANTED && run->course != COURSE_STOPPED) {
        http_fail_as(call, ERR_CONFLICT, "%s has ended already", run->name);
    } else if (run) {
        run->course = COURSE_STOPPED;
        reply_saved(call, 200, run);
    }
}

static void resume_run(struct http_call *call)
{
    struct run *run = api_run(call);
    if (run && run->course == COURSE_DONE) {
        http_fail_as(call, ERR_CONFLICT, "%s is done; start a new run", run->name);
    } else if (run) {
        run->course = COURSE_WANTED;
        run->finished_ms = 0;
        run->trouble = (struct trouble){0};
        reply_saved(call, 200, run);
    }
}

/* The run goes only once its adapter has, which the registry refuses for an active one. */
static void go_on_removing(void *context, const struct err *err)
{
    struct run *run = context;
    run->with_registry = false;
    run->removed = !err;
    if (err && run->remover)
        http_fail(run->remover, err);
    if (err)
        run->remover = NULL;
    run_save(run, (struct receipt){0});
}

static void remove_run(struct http_call *call)
{
    struct run *run = api_run(call);
    if (!run)
        return;
    if (run->course == COURSE_WANTED || run->with_registry) {
        http_fail_as(call, ERR_CONFLICT, "%s is under way; stop it first", run->name);
        return;
    }
    http_hold(call, &run->remover);
    run->with_registry = true;
    if (adapters_find(run->name))
        adapters_remove(run->name, go_on_removing, run);
    else
        go_on_removing(run, NULL);
}

static void list_runs(struct http_call *call)
{
    struct json *body = json_new_object();
    json_set(body, "runs", runs_to_json());
    http_reply_json(call, 200, body);
}

static void get_run(struct http_call *call)
{
    const struct run *run = api_run(call);
    if (run)
        run_reply_with_details(call, run);
}

#define RUNS "/admin/api/runs"

const struct route run_routes[] = {
    {"GET", RUNS, ACCESS_VIEWER, list_runs, NULL, NULL},
    {"POST", RUNS, ACCESS_ADMIN, start_run, NULL, "run_started"},
    {"POST", "/admin/api/run-plan", ACCESS_ADMIN, plan_run, NULL, NULL},
    /* Its examples quote the sources. */
    {"GET", RUNS "/{name}", ACCESS_ADMIN, get_run, NULL, NULL},
    {"DELETE", RUNS "/{name}", ACCESS_ADMIN, remove_run, NULL, "run_removed"},
    {"POST", RUNS "/{name}/stop", ACCESS_ADMIN, stop_run, NULL, "run_stopped"},
    {"POST", RUNS "/{name}/resume", ACCESS_ADMIN, resume_run, NULL, "run_resumed"},
    {0},
};
