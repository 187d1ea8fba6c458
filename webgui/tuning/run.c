#include "webgui/tuning/run.h"

#include <inttypes.h>
#include <strings.h>

#include "lib/common/clock.h"
#include "lib/common/fields.h"
#include "lib/common/file.h"
#include "lib/plan/devices.h"
#include "webgui/core/config.h"
#include "webgui/store/db.h"

struct list all_runs;
static struct json *retired; /* the rows of retired_names */

static const char *const course_names[N_COURSES] = {"wanted", "stopped", "done", "failed"};

static const struct field plan_fields[] = {
    FIELD(struct run_plan, window, FIELD_CHARS),
    FIELD(struct run_plan, activate, FIELD_BOOL),
    FIELD(struct run_plan, eval_lines, FIELD_INT),
    FIELD(struct run_plan, every_ms, FIELD_INT64),
    FIELD(struct run_plan, code_stamp, FIELD_INT64),
    FIELD(struct run_plan, planned_bytes, FIELD_INT64),
    FIELD(struct run_plan, train_files, FIELD_INT64),
    FIELD(struct run_plan, held_out_files, FIELD_INT64),
    {0},
};

static const struct field run_fields[] = {
    FIELD(struct run, created_ms, FIELD_INT64),
    FIELD(struct run, finished_ms, FIELD_INT64),
    FIELD(struct run, renew_at_ms, FIELD_INT64),
    FIELD(struct run, is_renewal, FIELD_BOOL),
    FIELD(struct run, lost_source, FIELD_BOOL),
    FIELD(struct run, removed, FIELD_BOOL),
    {0},
};

struct run *run_named(const char *name)
{
    RUN_EACH (run)
        if (strcasecmp(run->name, name) == 0)
            return run;
    return NULL;
}

bool run_has_file(const struct run *run, const char *file)
{
    char *path = run_path(config.data_dir, run->name, file);
    bool exists = file_exists(path);
    free(path);
    return exists;
}

bool run_name_is_retired(const char *name)
{
    JSON_EACH (row, retired)
        if (strcasecmp(json_str(row, "name", ""), name) == 0)
            return true;
    return false;
}

bool run_is_at_work(const struct run *run)
{
    return run->with_registry || !runner_is_idle(&run->miner) || !runner_is_idle(&run->trainer) ||
           !runner_is_idle(&run->judge);
}

const char *run_device(const struct run_settings *settings)
{
    return settings->gpu[0] ? settings->gpu : CPU_DEVICE_ID;
}

int run_publish_settings(const char *name, const struct run_settings *settings, struct err *err)
{
    char *folder = run_path(config.data_dir, name, NULL);
    char *path = run_path(config.data_dir, name, RUN_SETTINGS);
    struct json *json = run_settings_to_json(settings);
    int rc = folder_create(folder, err) < 0 ? -1 : json_publish(path, json, PUBLISH_VOLATILE, err);
    json_free(json);
    free(path);
    free(folder);
    return rc;
}

struct run *run_new(const char *name, const struct run_plan *plan)
{
    struct run *run = xcalloc(1, sizeof *run);
    STR_COPY(run->name, name);
    run->plan = *plan;
    run->sources = json_new_array();
    for (int i = 0; i < plan->settings.n_sources; i++)
        json_push(run->sources, json_new_str(plan->settings.sources[i]));
    run->created_ms = wall_ms();
    runner_init(&run->miner, "sources", name, data_path("run/edits/%s.json", name));
    derived_job_init(&run->miner.job, "edits", name); /* a source may have the run's name */
    runner_init(&run->trainer, "finetune", name, run_status_path(config.data_dir, name));
    runner_init(&run->judge, "eval", name, data_path("run/eval/%s.json", name));
    list_append(&all_runs, &run->link);
    return run;
}

void run_forget(void *context)
{
    struct run *run = context;
    list_remove(&all_runs, &run->link);
    runner_release(&run->miner);
    runner_release(&run->trainer);
    runner_release(&run->judge);
    json_set_str(json_push_object(retired), "name", run->name);
    json_free(run->sources);
    json_free(run->verdict);
    free(run);
}

struct json *run_plan_to_json(const struct run_plan *plan)
{
    struct json *json = json_new_object();
    json_set(json, "settings", run_settings_to_json(&plan->settings));
    fields_to_json(plan_fields, plan, json);
    return json;
}

void run_save(const struct run *run, struct receipt receipt)
{
    struct json *record = run_plan_to_json(&run->plan);
    fields_to_json(run_fields, run, record);
    json_set_str(record, "course", course_names[run->course]);
    json_set(record, "training", run_status_to_json(&run->training));
    json_set(record, "verdict", run->verdict ? json_copy(run->verdict) : NULL);
    json_set(record, "error", failure_to_json(&run->failure));
    rows_save("runs", run->name, record, receipt);
}

static int take_row(const char *name, const struct json *record, struct err *err)
{
    struct run_plan plan = {.settings = run_settings_default()};
    int course = str_index(course_names, N_COURSES, json_str(record, "course", ""));
    if (course < 0)
        return fail(err, "its course is unknown");
    if (run_settings_from_json(json_get(record, "settings"), &plan.settings, err) < 0 ||
        fields_from_json(plan_fields, &plan, record, err) < 0)
        return -1;
    struct run *run = run_new(name, &plan);
    run->course = course;
    if (json_first(json_get(record, "verdict")))
        run->verdict = json_copy(json_get(record, "verdict"));
    failure_from_json(json_get(record, "error"), &run->failure);
    run_status_from_json(json_get(record, "training"), &run->training, err);
    return fields_from_json(run_fields, run, record, err);
}

int runs_load(struct err *err)
{
    retired = db_run_now("SELECT name FROM retired_names", NULL, err);
    return !retired ? -1 : rows_load("runs", take_row, err);
}

/* Sets "state" and "message", and "progress" and "eta_ms" where they are not the training's. */
static void add_state(struct json *json, const struct run *run)
{
    const struct run_status *training = &run->training;
    const struct json *scoring = run->judge.report;
    const char *state = course_names[run->course];
    struct buf message = {0};
    if (run->course == COURSE_STOPPED) {
        state = run_is_at_work(run) ? "stopping" : "stopped";
        buf_printf(&message, "%s at step %d", state, training->step);
    } else if (run->course == COURSE_FAILED) {
        buf_add_str(&message, run->failure.message);
    } else if (run->course == COURSE_DONE) {
        json_set_number(json, "progress", 1);
        buf_add_str(&message, json_str(run->verdict, "reason", ""));
    } else if (run->waiting_for[0] || (!run_is_at_work(run) && training->phase != RUN_DONE)) {
        state = "queued";
        buf_printf(&message, "waiting for %s", run->waiting_for[0] ? run->waiting_for : "its turn");
    } else if (training->phase == RUN_DONE) {
        state = "evaluating";
        json_set_number(json, "progress", json_number(scoring, "progress", 0));
        json_set_int(json, "eta_ms", json_int(scoring, "eta_ms", 0));
        buf_add_str(&message, "comparing it with what serves now");
        if (json_int(scoring, "lines", 0) > 0)
            buf_printf(&message, ": line %" PRId64 " of %" PRId64,
                       json_int(scoring, "lines_done", 0), json_int(scoring, "lines", 0));
    } else if (!run->trainer.report || training->phase == RUN_PREPARING) {
        state = "preparing";
        buf_add_str(&message, runner_is_idle(&run->miner) ? "loading the model and the files"
                                                          : "making examples of the git history");
    } else {
        state = "training";
        json_set_int(json, "eta_ms", training->eta_ms);
        buf_printf(&message, "step %d", training->step);
        if (training->steps > 0)
            buf_printf(&message, " of %s%d", run->plan.settings.steps ? "" : "about ",
                       training->steps);
        if (training->loss > 0)
            buf_printf(&message, ", loss %.3f, %.0f tokens/s", training->loss,
                       training->tokens_per_second);
    }
    json_set_str(json, "state", state);
    json_set_str(json, "message", buf_str(&message));
    buf_release(&message);
}

static const char *advice_for(const struct run *run, bool is_active)
{
    const char *verdict = json_str(run->verdict, "verdict", NULL);
    if (run->lost_source && verdict)
        return "One of its sources has been removed, so it answers only admins. Delete it.";
    if (is_active || !verdict)
        return NULL;
    if (str_eq(verdict, "worse"))
        return "Leave it inactive. Try a lower learning rate, or more of your code.";
    if (!str_eq(verdict, "better"))
        return "Leave it inactive. Train for longer, or score more lines to see a smaller gain.";
    if (run_is_narrower(run, adapters_active(run->plan.settings.model, run->plan.settings.task)))
        return "Activate it only if people who may not read its sources can do without the present "
               "adapter: they would get the model alone.";
    return "Activate it to use it.";
}

struct json *run_to_json(const struct run *run)
{
    static const char *const outcome[] = {"verdict",    "against", "base",  "tuned",
                                          "difference", "rivals",  "lines", "files"};
    const struct run_status *training = &run->training;
    const struct adapter *adapter = adapters_find(run->name);
    bool is_active = adapters_is_active(adapter);
    char *path = adapter ? run_path(config.data_dir, run->name, RUN_ADAPTER) : NULL;
    struct json *json = run_plan_to_json(&run->plan);
    json_set_str(json, "name", run->name);
    json_set_str(json, "model", run->plan.settings.model);
    json_set_str(json, "device", run_device(&run->plan.settings));
    json_set_int(json, "created_ms", run->created_ms);
    json_set_int(json, "finished_ms", run->finished_ms);
    json_set_bool(json, "lost_source", run->lost_source);
    json_set_number(json, "progress", training->progress);
    json_set_int(json, "eta_ms", 0);
    add_state(json, run);
    json_set_int(json, "step", training->step);
    json_set_int(json, "steps", training->steps);
    json_set_int(json, "best_step", training->best_step);
    json_set(json, "renew_at_ms",
             run->plan.every_ms && run->finished_ms && !run->lost_source
                 ? json_new_int(run->renew_at_ms)
                 : NULL);
    json_set_number(json, "loss", training->loss);
    json_set_int(json, "tokens", training->tokens);
    json_set_number(json, "tokens_per_second", training->tokens_per_second);
    json_set_int(json, "elapsed_ms", training->elapsed_ms);
    json_set_int(json, "used_bytes", training->used_bytes);
    /* The trainer's own counts allow for files that two sources share. */
    if (training->train_files > 0) {
        json_set_int(json, "train_files", training->train_files);
        json_set_int(json, "held_out_files", training->held_out_files);
    }
    for (size_t i = 0; i < ARRAY_LEN(outcome); i++) {
        const struct json *value = json_get(run->verdict, outcome[i]);
        json_set(json, outcome[i], value ? json_copy(value) : NULL);
    }
    json_set_str(json, "advice", advice_for(run, is_active));
    json_set_str(json, "adapter_path", path);
    json_set_bool(json, "active", is_active);
    json_set(json, "error", failure_to_json(&run->failure));
    free(path);
    return json;
}

struct json *runs_to_json(void)
{
    struct json *list = json_new_array();
    RUN_EACH (run)
        if (!run->removed)
            json_push(list, run_to_json(run));
    return list;
}
