#include <inttypes.h>
#include <stdio.h>

#include "lib/common/night.h"
#include "lib/common/units.h"
#include "lib/corpus/similar.h"
#include "lib/training/memory.h"
#include "lib/training/verdict_file.h"
#include "webgui/fleet/fleet.h"
#include "webgui/fleet/hardware.h"
#include "webgui/sources/source.h"
#include "webgui/tuning/adapter_changes.h"
#include "webgui/tuning/run.h"

#define NIGHT "22:00-06:00"
#define SHORTEST_PERIOD_MS 1000
#define LONGEST_PERIOD_MS (INT64_C(366) * 24 * 3600 * 1000)
/* A GPU is kept busy only by long rows, several at once. */
#define GPU_ROW_TOKENS 2048
#define GPU_ROWS 4
/* What a verdict needs to show a gain of 5 points. */
#define LINES_TO_JUDGE 250
#define FILES_TO_JUDGE 5
#define BYTES_A_SCORED_LINE 150

static int add_source(struct run_proposal *proposal, const struct source *source, struct err *err)
{
    struct run_settings *settings = &proposal->plan.settings;
    for (int i = 0; i < settings->n_sources; i++)
        if (str_eq(settings->sources[i], source->name))
            return 0;
    if (!source->summary)
        return fail_as(err, ERR_CONFLICT, "the source %s %s" REMEDY "see `kennel source list`",
                       source->name,
                       source_is_busy(source) ? "is still being scanned" : "has no files yet");
    if (source_is_outdated(source) && !source_is_busy(source)) {
        err_set(err, ERR_CONFLICT, "the source %s was scanned by older rules", source->name);
        remedy_offer(err, ACTION_REFRESH_SOURCE, source->name, "refresh it");
        return -1;
    }
    if (settings->n_sources == RUN_MAX_SOURCES)
        return fail_invalid(err, "a run takes up to %d sources" REMEDY "name fewer",
                            RUN_MAX_SOURCES);
    STR_COPY(settings->sources[settings->n_sources], source->name);
    settings->n_sources++;
    proposal->plan.train_files += json_int(source->summary, "train_files", 0);
    proposal->plan.held_out_files += json_int(source->summary, "held_out_files", 0);
    proposal->train_bytes += json_int(source->summary, "train_bytes", 0);
    proposal->held_out_bytes += json_int(source->summary, "held_out_bytes", 0);
    char *state = xasprintf("%s %s %" PRId64 " %" PRId64, source->name, source->revision,
                            json_int(source->summary, "train_bytes", 0),
                            json_int(source->summary, "held_out_bytes", 0));
    proposal->plan.code_stamp ^=
        (int64_t)(corpus_hash(state, strlen(state)) >> 16); /* JSON's range */
    free(state);
    return 0;
}

static int choose_sources(const struct json *body, struct run_proposal *proposal, struct err *err)
{
    const struct json *names = NULL;
    if (json_read_typed(body, "sources", JSON_ARRAY, &names, err) < 0)
        return -1;
    JSON_EACH (name, names) {
        const struct source *source = source_find(json_as_str(name, ""), err);
        if (!source || add_source(proposal, source, err) < 0)
            return -1;
    }
    SOURCE_EACH (source)
        if (!names && !source->removed && (source->summary || source_is_busy(source)) &&
            add_source(proposal, source, err) < 0)
            return -1;
    if (proposal->plan.settings.n_sources == 0)
        return fail_invalid(err, "there is nothing to train on" REMEDY
                                 "add a source with `kennel source "
                                 "add PATH_OR_URL`, or choose one");
    struct corpus_counts counts = {.train_files = proposal->plan.train_files,
                                   .train_bytes = proposal->train_bytes,
                                   .held_out_files = proposal->plan.held_out_files,
                                   .held_out_bytes = proposal->held_out_bytes};
    return corpus_check_enough(&counts, err);
}

static const struct model *choose_model(const struct json *body, struct err *err)
{
    const char *name = NULL;
    if (json_read_str(body, "model", &name, err) < 0)
        return NULL;
    const struct model *model = fleet_resolve(name, ROLE_COMPLETION, err);
    if (model && !model->card) {
        fleet_explain(model->name, err);
        return NULL;
    }
    if (!model || fleet_check_takes_adapters(model, err) < 0)
        return NULL;
    return run_check_model(model->card, err) == 0 ? model : NULL;
}

static int read_numbers(const struct json *body, struct run_settings *settings, struct err *err)
{
    static const char *const keys[] = {
        "steps",         "minutes", "rank",    "learning_rate", "row_tokens", "rows_per_step",
        "checkpointing", "seed",    "threads", "task",          "batch_rows"};
    if (json_number(body, "steps", 0) > 0 && json_number(body, "minutes", 0) > 0)
        return fail_invalid(err, "give steps or minutes, not both");
    struct json *merged = run_settings_to_json(settings);
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (json_type(json_get(body, keys[i])) != JSON_NULL)
            json_set(merged, keys[i], json_copy(json_get(body, keys[i])));
    int rc = run_settings_from_json(merged, settings, err);
    json_free(merged);
    return rc;
}

static int read_wishes(const struct json *body, struct run_plan *plan, struct err *err)
{
    const char *window = NULL;
    bool at_night = false;
    struct night night;
    if (json_read_bool(body, "activate", &plan->activate, err) < 0 ||
        json_read_int(body, "eval_lines", 1, EVAL_MAX_LINES, &plan->eval_lines, err) < 0 ||
        json_read_int64(body, "every_ms", 0, LONGEST_PERIOD_MS, &plan->every_ms, err) < 0 ||
        json_read_bool(body, "at_night", &at_night, err) < 0 ||
        json_read_str(body, "window", &window, err) < 0)
        return -1;
    if (plan->every_ms > 0 && plan->every_ms < SHORTEST_PERIOD_MS)
        return fail_invalid(err, "every_ms must be at least %d, or 0 for never",
                            SHORTEST_PERIOD_MS);
    if (window && (strlen(window) >= sizeof plan->window || !night_parse(window, &night)))
        return fail_invalid(err, "the window must be two different times of day, as in " NIGHT);
    STR_COPY(plan->window, window ? window : at_night ? NIGHT : "");
    return 0;
}

static bool can_fit(const struct model_shape *shape, struct run_settings settings)
{
    struct err err;
    return run_fit(shape, hardware_most_room(run_device(&settings)), &settings, &err) == 0;
}

/* The roomiest of the GPUs that the model may use, unless nothing fits there. */
static void prefer_a_gpu(const struct model *model, struct run_settings *settings)
{
    const struct gpu_choice *allowed = model->gpus;
    const struct capacity *capacity = hardware_capacity();
    int count = allowed->cpu_only ? 0 : allowed->count ? allowed->count : capacity->n_offered_gpus;
    for (int g = 0; g < count; g++) {
        const char *id = allowed->count ? allowed->ids[g] : capacity->limit.gpus[g].id;
        if (!settings->gpu[0] || hardware_likely_room(id) > hardware_likely_room(settings->gpu))
            STR_COPY(settings->gpu, id);
    }
    if (!can_fit(&model->card->shape, *settings))
        settings->gpu[0] = '\0';
}

static int choose_device(const struct json *body, const struct model *model,
                         struct run_settings *settings, struct err *err)
{
    const char *named = NULL;
    if (json_read_str(body, "device", &named, err) < 0)
        return -1;
    if (!hardware_is_known())
        return fail_as(err, ERR_MODEL_NOT_READY,
                       "the devices are being measured" REMEDY "try again");
    if (!named)
        prefer_a_gpu(model, settings);
    if (!named || str_eq(named, CPU_DEVICE_ID))
        return 0;
    struct gpu_choice gpus = {.count = 1}, none = {0};
    STR_COPY(gpus.ids[0], named);
    if (hardware_resolve_gpus(&gpus, &none, err) < 0)
        return -1;
    STR_COPY(settings->gpu, gpus.ids[0]);
    return 0;
}

/* As many rows at once as fit beside what else is on the card now. fit() goes on from there. */
static void size_for_gpu(const struct json *body, const struct model_shape *shape,
                         struct run_settings *settings)
{
    settings->row_tokens = (int)json_int(body, "row_tokens", GPU_ROW_TOKENS);
    settings->rows_per_step = (int)json_int(body, "rows_per_step", GPU_ROWS);
    if (json_int(body, "batch_rows", 0))
        return;
    settings->batch_rows = MIN(settings->rows_per_step, RUN_MAX_BATCH_ROWS);
    while (settings->batch_rows > 1 &&
           run_memory(shape, settings) > hardware_likely_room(settings->gpu))
        settings->batch_rows /= 2;
}

static void describe_size(const struct run_settings *settings, char *out, size_t size)
{
    snprintf(out, size, "--rank %d --row-tokens %d%s", settings->rank, settings->row_tokens,
             settings->checkpointing ? " --checkpointing" : "");
}

/* Defaults give way to the memory that there is. What the admin has chosen does not. */
static int fit(const struct json *body, const struct model_shape *shape,
               struct run_proposal *proposal, struct err *err)
{
    struct run_settings *asked = &proposal->plan.settings, *smaller = &proposal->fitting;
    const char *device = run_device(asked);
    int64_t needed = proposal->plan.planned_bytes = run_memory(shape, asked);
    proposal->budget_bytes = hardware_most_room(device);
    if (needed <= proposal->budget_bytes)
        return 0;
    *smaller = *asked;
    if (run_fit(shape, hardware_likely_room(device), smaller, err) < 0 &&
        run_fit(shape, proposal->budget_bytes, smaller, err) < 0)
        return -1;
    char size[96];
    describe_size(smaller, size, sizeof size);
    proposal->has_fitting =
        json_int(body, "rank", smaller->rank) != smaller->rank ||
        json_int(body, "row_tokens", smaller->row_tokens) != smaller->row_tokens ||
        json_bool(body, "checkpointing", true) < smaller->checkpointing;
    if (proposal->has_fitting)
        return fail_as(err, ERR_OUT_OF_MEMORY,
                       "this run needs %s on %s, where it can have %s" REMEDY
                       "these settings fit, in %s: %s",
                       format_size(needed).text, device, format_size(proposal->budget_bytes).text,
                       format_size(run_memory(shape, smaller)).text, size);
    snprintf(proposal->note, sizeof proposal->note, "to fit in %s, it uses %s",
             format_size(proposal->budget_bytes).text, size);
    *asked = *smaller;
    proposal->plan.planned_bytes = run_memory(shape, asked);
    return 0;
}

int run_propose(const struct json *body, struct run_proposal *proposal, struct err *err)
{
    *proposal = (struct run_proposal){.plan = {run_settings_default(), .activate = true}};
    struct run_settings *settings = &proposal->plan.settings;
    if (choose_sources(body, proposal, err) < 0)
        return -1;
    const struct model *model = choose_model(body, err);
    if (!model)
        return -1;
    STR_COPY(settings->model, model->name);
    settings->threads = hardware_threads();
    if (read_numbers(body, settings, err) < 0 || read_wishes(body, &proposal->plan, err) < 0 ||
        choose_device(body, model, settings, err) < 0)
        return -1;
    if (settings->gpu[0])
        size_for_gpu(body, &model->card->shape, settings);
    return fit(body, &model->card->shape, proposal, err);
}

static void warn_of_limits(const struct run_settings *settings, struct buf *warning)
{
    struct buf names = {0};
    for (int i = 0; i < settings->n_sources; i++)
        if (!source_shares_adapters(source_named(settings->sources[i]), &(struct caller){0}))
            buf_printf(&names, "%s%s", names.len ? ", " : "", settings->sources[i]);
    if (names.len)
        buf_printf(warning,
                   "the adapter will answer only people who may read %s, and others will get the "
                   "model alone",
                   names.data);
    buf_release(&names);
}

/* NULL where there is enough. The caller frees it. */
static char *doubt_verdict(const struct run_proposal *proposal)
{
    int64_t n_files = proposal->plan.held_out_files;
    int64_t n_lines = proposal->held_out_bytes / BYTES_A_SCORED_LINE;
    if (proposal->plan.settings.task == ADAPTER_EDITS || n_files == 0 ||
        (n_files >= FILES_TO_JUDGE && n_lines >= LINES_TO_JUDGE))
        return NULL;
    return xasprintf(
        "there is too little to judge it by: about %" PRId64 " lines in %" PRId64
        " held-out files, where a gain of 5 points shows only with %d lines in %d files. "
        "Unless it gains far more, it will stay inactive; add more of your code",
        n_lines, n_files, LINES_TO_JUDGE, FILES_TO_JUDGE);
}

struct json *run_proposal_to_json(const struct run_proposal *proposal, const struct err *refusal)
{
    struct json *json = run_plan_to_json(&proposal->plan);
    json_set_str(json, "device", run_device(&proposal->plan.settings));
    json_set_int(json, "train_bytes", proposal->train_bytes);
    json_set_int(json, "held_out_bytes", proposal->held_out_bytes);
    json_set_int(json, "budget_bytes", proposal->budget_bytes);
    json_set_str(json, "note", proposal->note[0] ? proposal->note : NULL);
    struct buf warning = {0};
    char *doubt = doubt_verdict(proposal);
    warn_of_limits(&proposal->plan.settings, &warning);
    json_set_str(json, "warning", warning.data);
    json_set_str(json, "doubt", doubt);
    buf_release(&warning);
    free(doubt);
    json_set_str(json, "refusal", refusal ? refusal->message : NULL);
    json_set(json, "fitting_settings",
             proposal->has_fitting ? run_settings_to_json(&proposal->fitting) : NULL);
    return json;
}

int run_choose_name(const char *given, const char *model, char name[ROW_NAME_BYTES],
                    struct err *err)
{
    if (all_runs.count >= MAX_RUNS)
        return fail_invalid(err, "there are %d runs, the limit" REMEDY "remove old ones", MAX_RUNS);
    if (given && rows_check_name(given, err) < 0)
        return -1;
    str_copy(name, ROW_NAME_BYTES, given);
    for (size_t number = all_runs.count + 1; !*name; number++) {
        snprintf(name, ROW_NAME_BYTES, "run-%zu", number);
        if (run_named(name) || run_name_is_retired(name) || adapters_find(name))
            *name = '\0';
    }
    return adapters_check_name(name, model, err);
}
