#include "lib/training/run.h"

#include "lib/common/fields.h"
#include "lib/corpus/source.h"

#define MAX_STEPS 10000000
#define MAX_MINUTES (30 * 24 * 60)

char *run_path(const char *data_dir, const char *run, const char *file)
{
    return xasprintf("%s/adapters/%s%s%s", data_dir, run, file ? "/" : "", file ? file : "");
}

char *run_status_path(const char *data_dir, const char *run)
{
    return xasprintf("%s/run/finetune/%s.json", data_dir, run);
}

struct run_settings run_settings_default(void)
{
    return (struct run_settings){.minutes = 20,
                                 .rank = 16,
                                 .learning_rate = 3e-4,
                                 .row_tokens = 512,
                                 .rows_per_step = 2,
                                 .batch_rows = 1,
                                 .seed = 1};
}

#define SETTING(member, type) FIELD(struct run_settings, member, type)
#define BOUNDED(member, type, min, max) FIELD_WITHIN(struct run_settings, member, type, min, max)
static const struct field settings_fields[] = {
    SETTING(model, FIELD_CHARS),
    BOUNDED(steps, FIELD_INT, 0, MAX_STEPS),
    BOUNDED(minutes, FIELD_DOUBLE, 0, MAX_MINUTES),
    BOUNDED(rank, FIELD_INT, 1, 256),
    BOUNDED(learning_rate, FIELD_DOUBLE, 0, 1),
    BOUNDED(row_tokens, FIELD_INT, 64, RUN_MAX_ROW_TOKENS),
    BOUNDED(rows_per_step, FIELD_INT, 1, 1024),
    BOUNDED(batch_rows, FIELD_INT, 1, RUN_MAX_BATCH_ROWS),
    SETTING(checkpointing, FIELD_BOOL),
    SETTING(seed, FIELD_INT64),
    BOUNDED(threads, FIELD_INT, 0, 256),
    SETTING(gpu, FIELD_CHARS),
    {0},
};

struct json *run_settings_to_json(const struct run_settings *settings)
{
    struct json *json = json_new_object();
    json_set_int(json, "format", RUN_FORMAT);
    fields_to_json(settings_fields, settings, json);
    json_set_str(json, "task", adapter_task_name(settings->task));
    struct json *sources = json_set_array(json, "sources");
    for (int i = 0; i < settings->n_sources; i++)
        json_push(sources, json_new_str(settings->sources[i]));
    return json;
}

static int read_sources(const struct json *json, struct run_settings *settings, struct err *err)
{
    const struct json *sources = NULL;
    if (json_read_typed(json, "sources", JSON_ARRAY, &sources, err) < 0)
        return -1;
    if (json_count(sources) > RUN_MAX_SOURCES)
        return fail_invalid(err, "a run takes at most %d sources", RUN_MAX_SOURCES);
    if (sources)
        settings->n_sources = 0;
    JSON_EACH (source, sources) {
        const char *name = json_as_str(source, "");
        if (!*name || *name == '.' || strchr(name, '/') ||
            strlen(name) >= sizeof(*settings->sources))
            return fail_invalid(err, "\"sources\" must be a list of sources' names");
        STR_COPY(settings->sources[settings->n_sources], name);
        settings->n_sources++;
    }
    return 0;
}

int run_settings_from_json(const struct json *json, struct run_settings *settings, struct err *err)
{
    if (json_int(json, "format", RUN_FORMAT) > RUN_FORMAT)
        return fail_invalid(err,
                            "the run's settings are from a later Kennel" REMEDY "upgrade this one");
    const char *task = adapter_task_name(settings->task);
    if (fields_from_json(settings_fields, settings, json, err) < 0 ||
        json_read_str(json, "task", &task, err) < 0 ||
        adapter_task_parse(task, &settings->task, err) < 0)
        return -1;
    if (settings->steps == 0 && settings->minutes == 0)
        return fail_invalid(err,
                            "the run has no budget" REMEDY "give \"steps\" or \"minutes\" above 0");
    return read_sources(json, settings, err);
}

int run_settings_read(const char *data_dir, const char *run, struct run_settings *settings,
                      struct err *err)
{
    char *path = run_path(data_dir, run, RUN_SETTINGS);
    struct json *json = json_parse_file(path, MIB, err);
    *settings = run_settings_default();
    int rc = json ? run_settings_from_json(json, settings, err) : -1;
    json_free(json);
    free(path);
    return rc;
}

int run_snapshot_sources(const char *data_dir, const struct run_settings *settings,
                         const char *path, struct err *err)
{
    const char *names[RUN_MAX_SOURCES];
    for (int i = 0; i < settings->n_sources; i++)
        names[i] = settings->sources[i];
    return source_snapshot(data_dir, names, settings->n_sources, path, err);
}

static const char *const phase_names[N_RUN_PHASES] = {"preparing", "training",      "stopped",
                                                      "done",      "out of memory", "failed"};

const char *run_phase_name(enum run_phase phase)
{
    return phase_names[phase];
}

#define STATUS(member, type) FIELD(struct run_status, member, type)
static const struct field status_fields[] = {
    STATUS(progress, FIELD_DOUBLE),
    STATUS(step, FIELD_INT),
    STATUS(steps, FIELD_INT),
    STATUS(best_step, FIELD_INT),
    STATUS(loss, FIELD_DOUBLE),
    STATUS(tokens_per_second, FIELD_DOUBLE),
    STATUS(tokens, FIELD_INT64),
    STATUS(elapsed_ms, FIELD_INT64),
    STATUS(eta_ms, FIELD_INT64),
    STATUS(train_files, FIELD_INT64),
    STATUS(held_out_files, FIELD_INT64),
    STATUS(device, FIELD_CHARS),
    STATUS(used_bytes, FIELD_INT64),
    {0},
};

struct json *run_status_to_json(const struct run_status *status)
{
    struct json *json = json_new_object();
    json_set_str(json, "phase", run_phase_name(status->phase));
    fields_to_json(status_fields, status, json);
    return json;
}

int run_status_from_json(const struct json *json, struct run_status *status, struct err *err)
{
    int phase = str_index(phase_names, N_RUN_PHASES, json_str(json, "phase", ""));
    if (phase < 0)
        return fail_invalid(err, "a run's status has no known \"phase\"");
    *status = (struct run_status){.phase = phase};
    return fields_from_json(status_fields, status, json, err);
}
