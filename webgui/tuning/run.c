#include "webgui/tuning/run.h"

#include <strings.h>

#include "lib/common/clock.h"
#include "lib/common/fields.h"
#include "lib/common/file.h"
#include "lib/plan/devices.h"
#include "webgui/core/config.h"

struct list all_runs;

static const char *const course_names[N_COURSES] = {"wanted", "stopped", "done", "failed"};

static const struct field order_fields[] = {
    FIELD(struct run_order, window, FIELD_CHARS),
    FIELD(struct run_order, activate, FIELD_BOOL),
    FIELD(struct run_order, eval_lines, FIELD_INT),
    FIELD(struct run_order, planned_bytes, FIELD_INT64),
    FIELD(struct run_order, train_files, FIELD_INT64),
    FIELD(struct run_order, held_out_files, FIELD_INT64),
    {0},
};

static const struct field run_fields[] = {
    FIELD(struct run, created_ms, FIELD_INT64),
    FIELD(struct run, finished_ms, FIELD_INT64),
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

const struct run *run_needing_source(const char *source)
{
    RUN_EACH (run)
        for (int i = 0; run->course == COURSE_WANTED && i < run->order.settings.n_sources; i++)
            if (str_eq(run->order.settings.sources[i], source) && !run_has_file(run, RUN_CORPUS))
                return run;
    return NULL;
}

bool run_is_at_work(const struct run *run)
{
    return run->with_registry || !chore_is_idle(&run->trainer) || !chore_is_idle(&run->judge);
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

struct run *run_new(const char *name, const struct run_order *order)
{
    struct run *run = xcalloc(1, sizeof *run);
    STR_COPY(run->name, name);
    run->order = *order;
    run->created_ms = wall_ms();
    chore_init(&run->trainer, "finetune", name, run_status_path(config.data_dir, name));
    chore_init(&run->judge, "eval", name, data_path("run/eval/%s.json", name));
    list_append(&all_runs, &run->link);
    return run;
}

void run_forget(void *context)
{
    struct run *run = context;
    list_remove(&all_runs, &run->link);
    chore_release(&run->trainer);
    chore_release(&run->judge);
    json_free(run->verdict);
    free(run);
}

struct json *run_order_to_json(const struct run_order *order)
{
    struct json *json = json_new_object();
    json_set(json, "settings", run_settings_to_json(&order->settings));
    fields_to_json(order_fields, order, json);
    return json;
}

void run_save(const struct run *run, struct receipt receipt)
{
    struct json *record = run_order_to_json(&run->order);
    fields_to_json(run_fields, run, record);
    json_set_str(record, "course", course_names[run->course]);
    json_set(record, "training", run_status_to_json(&run->training));
    json_set(record, "verdict", run->verdict ? json_copy(run->verdict) : NULL);
    json_set(record, "error", trouble_to_json(&run->trouble));
    ledger_save("runs", run->name, record, receipt);
}

static int take_row(const char *name, const struct json *record, struct err *err)
{
    struct run_order order = {.settings = run_settings_default()};
    int course = str_index(course_names, N_COURSES, json_str(record, "course", ""));
    if (course < 0)
        return fail(err, "its course is unknown");
    if (run_settings_from_json(json_get(record, "settings"), &order.settings, err) < 0 ||
        fields_from_json(order_fields, &order, record, err) < 0)
        return -1;
    struct run *run = run_new(name, &order);
    run->course = course;
    if (json_first(json_get(record, "verdict")))
        run->verdict = json_copy(json_get(record, "verdict"));
    trouble_from_json(json_get(record, "error"), &run->trouble);
    run_status_from_json(json_get(record, "training"), &run->training, err);
    return fields_from_json(run_fields, run, record, err);
}

int runs_load(struct err *err)
{
    return ledger_load("runs", take_row, err);
}
