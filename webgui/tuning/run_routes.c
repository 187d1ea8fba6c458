/* The admin API's routes for runs. */
#include "lib/common/file.h"
#include "lib/training/verdict_file.h"
#include "webgui/core/background.h"
#include "webgui/core/config.h"
#include "webgui/http/deferred.h"
#include "webgui/tuning/run.h"
#include "webgui/tuning/tuning.h"

#define MAX_POINTS 300
#define MAX_FILE_BYTES (256 * MIB)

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

static void start_run(struct http_call *call)
{
    struct err err;
    struct run_proposal proposal;
    char name[ROW_NAME_BYTES];
    const char *given = NULL;
    const struct json *body = http_json(call, &err);
    if (!body || run_propose(body, &proposal, &err) < 0 ||
        json_read_str(body, "name", &given, &err) < 0 ||
        run_choose_name(given, proposal.plan.settings.model, name, &err) < 0 ||
        run_publish_settings(name, &proposal.plan.settings, &err) < 0) {
        http_fail(call, &err);
        return;
    }
    http_audit_subject(call, name);
    reply_saved(call, 201, run_new(name, &proposal.plan));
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
    bool has_ended = run && run->course != COURSE_WANTED && run->course != COURSE_STOPPED;
    if (has_ended && run->plan.every_ms) {
        run->plan.every_ms = 0;
        reply_saved(call, 200, run);
    } else if (has_ended) {
        http_fail_as(call, ERR_CONFLICT, "%s has ended already", run->name);
    } else if (run) {
        run->course = COURSE_STOPPED;
        reply_saved(call, 200, run);
    }
}

static void resume_run(struct http_call *call)
{
    struct run *run = api_run(call);
    struct err err;
    if (run && run->course == COURSE_DONE) {
        http_fail_as(call, ERR_CONFLICT, "%s is done; start a new run", run->name);
    } else if (run && sources_check_present(run->sources, run->created_ms, &err) < 0) {
        http_fail(call, &err);
    } else if (run) {
        run->course = COURSE_WANTED;
        run->finished_ms = 0;
        run->failure = (struct err){0};
        reply_saved(call, 200, run);
    }
}

static void remove_run(struct http_call *call)
{
    struct run *run = api_run(call);
    if (!run)
        return;
    if (run->course == COURSE_WANTED || run->with_registry) {
        struct err err;
        err_set(&err, ERR_CONFLICT, "%s is under way", run->name);
        remedy_offer(&err, ACTION_STOP_RUN, run->name, "stop it first");
        http_fail(call, &err);
        return;
    }
    http_hold(call, &run->remover);
    run_remove(run);
}

static void list_runs(struct http_call *call)
{
    struct json *body = json_new_object();
    json_set(body, "runs", runs_to_json());
    http_reply_json(call, 200, body);
}

struct json *run_history_points(const char *lines, size_t max_points, struct json *checks)
{
    size_t n_lines = 0, n_summed = 0;
    for (const char *at = lines; (at = strchr(at, '\n')); at++)
        n_lines++;
    for (const char *at = lines; n_lines > 0 && (at = strstr(at, "\"exact\"")); at++)
        n_lines--;
    size_t per_point = (n_lines + max_points - 1) / max_points;
    struct json *points = json_new_array(), *point = NULL;
    double sum = 0;
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
        struct err err;
        struct json *step = json_parse(lines, end - lines, &err);
        if (json_get(step, "exact") && json_count(checks) < max_points)
            json_push(checks, json_copy(step));
        if (json_get(step, "loss")) {
            point = n_summed++ == 0 ? json_push_object(points) : point;
            sum += json_number(step, "loss", 0);
            json_set_int(point, "step", json_int(step, "step", 0));
            json_set_number(point, "loss", sum / n_summed);
        }
        if (n_summed == per_point)
            sum = n_summed = 0;
        json_free(step);
    }
    return points;
}

struct details {
    struct deferred deferred;
    char *history_path, *verdict_path;
    struct json *reply;
};

/* A run that has yet to write a file has nothing to show from it. */
static void read_files(void *context)
{
    struct details *details = context;
    struct buf history = {0};
    struct err err;
    file_read(details->history_path, MAX_FILE_BYTES, &history, &err);
    json_set(details->reply, "history",
             run_history_points(buf_str(&history), MAX_POINTS,
                                json_set_array(details->reply, "checks")));
    struct json *verdict = json_parse_file(details->verdict_path, MAX_FILE_BYTES, &err);
    const struct json *examples = json_get(verdict, "examples");
    json_set(details->reply, "examples", examples ? json_copy(examples) : json_new_array());
    json_free(verdict);
    buf_release(&history);
}

static void send_details(void *context)
{
    struct details *details = context;
    deferred_reply(&details->deferred, 200, details->reply);
    free(details->history_path);
    free(details->verdict_path);
    free(details);
}

static void get_run(struct http_call *call)
{
    const struct run *run = api_run(call);
    if (!run)
        return;
    struct details *details = xcalloc(1, sizeof *details);
    details->history_path = run_path(config.data_dir, run->name, RUN_HISTORY);
    details->verdict_path = run_path(config.data_dir, run->name, EVAL_VERDICT);
    details->reply = run_to_json(run);
    deferred_begin(&details->deferred, call);
    run_in_background(read_files, send_details, details);
}

#define RUNS "/admin/api/runs"
/* The last two are unread, so that a plan's settings can be sent back as they came. */
#define RUN_FIELDS                                                                                 \
    "name model sources minutes steps at_night window activate device threads rank "               \
    "learning_rate row_tokens rows_per_step checkpointing seed eval_lines task every_ms "          \
    "batch_rows format gpu"

const struct route run_routes[] = {
    {"GET", RUNS, ACCESS_VIEWER, list_runs, NULL, NULL},
    {"POST", RUNS, ACCESS_ADMIN, start_run, NULL, "run_started", RUN_FIELDS},
    {"POST", "/admin/api/run-plan", ACCESS_ADMIN, plan_run, NULL, NULL, RUN_FIELDS},
    /* Its examples quote the sources. */
    {"GET", RUNS "/{name}", ACCESS_ADMIN, get_run, NULL, NULL},
    {"DELETE", RUNS "/{name}", ACCESS_ADMIN, remove_run, NULL, "run_removed"},
    {"POST", RUNS "/{name}/stop", ACCESS_ADMIN, stop_run, NULL, "run_stopped"},
    {"POST", RUNS "/{name}/resume", ACCESS_ADMIN, resume_run, NULL, "run_resumed"},
    {0},
};
