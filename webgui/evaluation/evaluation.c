#include "webgui/evaluation/evaluation.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/common/clock.h"
#include "lib/common/fields.h"
#include "webgui/core/config.h"
#include "webgui/jobs/step.h"
#include "webgui/records/events.h"
#include "webgui/sources/source.h"

#define TABLE "evaluations"
#define NAME_PREFIX "eval-"
#define MAX_RESULT_BYTES MIB

struct list all_evaluations;
static int64_t last_number;

static const struct field evaluation_fields[] = {
    FIELD(struct evaluation, created_ms, FIELD_INT64),
    FIELD(struct evaluation, finished_ms, FIELD_INT64),
    {0},
};

static char *result_path(const struct evaluation *evaluation)
{
    return data_path("run/evaluations/%s.result.json", evaluation->name);
}

static struct evaluation *add_evaluation(const char *name, struct json *settings)
{
    struct evaluation *evaluation = xcalloc(1, sizeof *evaluation);
    STR_COPY(evaluation->name, name);
    evaluation->settings = settings;
    /* A run's verdict has a job of the same template, and no run's name starts so. */
    char *job_name = xasprintf("_%s", name);
    runner_init(&evaluation->job, "eval", job_name, data_path("run/evaluations/%s.json", name));
    free(job_name);
    list_append(&all_evaluations, &evaluation->link);
    return evaluation;
}

static void forget(void *context)
{
    struct evaluation *evaluation = context;
    list_remove(&all_evaluations, &evaluation->link);
    runner_release(&evaluation->job);
    json_free(evaluation->settings);
    json_free(evaluation->result);
    free(evaluation);
}

static bool make_room(void)
{
    struct evaluation *oldest = NULL;
    size_t count = 0;
    EVALUATION_EACH (evaluation) {
        count += !evaluation->removed;
        if (!oldest && !evaluation->removed && evaluation->finished_ms)
            oldest = evaluation;
    }
    if (count >= MAX_EVALUATIONS && oldest)
        oldest->removed = true;
    return count < MAX_EVALUATIONS || oldest;
}

struct evaluation *evaluation_new(struct json *settings, struct err *err)
{
    if (!make_room()) {
        err_set(err, ERR_CONFLICT, "%d evaluations are waiting, the limit" REMEDY "remove some",
                MAX_EVALUATIONS);
        json_free(settings);
        return NULL;
    }
    char name[ROW_NAME_BYTES];
    snprintf(name, sizeof name, NAME_PREFIX "%" PRId64, ++last_number);
    struct evaluation *evaluation = add_evaluation(name, settings);
    evaluation->created_ms = wall_ms();
    return evaluation;
}

struct evaluation *evaluation_find(const char *name, struct err *err)
{
    EVALUATION_EACH (evaluation) {
        if (!evaluation->removed && str_eq(evaluation->name, name))
            return evaluation;
    }
    err_set(err, ERR_NOT_FOUND,
            "there is no evaluation \"%.200s\"" REMEDY "`kennel evaluation list` shows them", name);
    return NULL;
}

/* What is both stored and shown. */
static struct json *facts_to_json(const struct evaluation *evaluation)
{
    struct json *json = json_new_object();
    json_set_str(json, "name", evaluation->name);
    json_set(json, "settings", json_copy(evaluation->settings));
    fields_to_json(evaluation_fields, evaluation, json);
    json_set(json, "error", failure_to_json(&evaluation->failure));
    return json;
}

void evaluation_save(const struct evaluation *evaluation, struct receipt receipt)
{
    struct json *record = facts_to_json(evaluation);
    json_set(record, "result", evaluation->result ? json_copy(evaluation->result) : NULL);
    json_set_bool(record, "removed", evaluation->removed);
    rows_save(TABLE, evaluation->name, record, receipt);
}

static int take_row(const char *name, const struct json *record, struct err *err)
{
    if (!str_starts_with(name, NAME_PREFIX) || rows_check_name(name, err) < 0)
        return fail(err, "its name is not an evaluation's");
    last_number = MAX(last_number, strtol(name + strlen(NAME_PREFIX), NULL, 10) % INT32_MAX);
    struct evaluation *evaluation = add_evaluation(name, json_copy(json_get(record, "settings")));
    if (json_first(json_get(record, "result")))
        evaluation->result = json_copy(json_get(record, "result"));
    failure_from_json(json_get(record, "error"), &evaluation->failure);
    evaluation->removed = json_bool(record, "removed", false);
    return fields_from_json(evaluation_fields, evaluation, record, err);
}

/* Removed or not; or NULL. One that was added later is another of that name. */
static const struct source *source_of(const struct evaluation *evaluation)
{
    const struct source *source = source_named(json_str(evaluation->settings, "source", ""));
    return source && source->added_ms <= evaluation->created_ms ? source : NULL;
}

bool evaluation_holds(const struct evaluation *evaluation, const struct source *source)
{
    return source_of(evaluation) == source &&
           (!evaluation->finished_ms || json_first(json_get(evaluation->result, "examples")));
}

struct json *evaluation_to_json(const struct evaluation *evaluation)
{
    bool is_running = !evaluation->finished_ms && !runner_is_idle(&evaluation->job);
    const struct json *report = is_running ? evaluation->job.report : NULL;
    struct json *json = facts_to_json(evaluation);
    json_set_str(json, "state",
                 evaluation->result        ? "done"
                 : evaluation->finished_ms ? "failed"
                 : is_running              ? "scoring"
                                           : "queued");
    json_set_number(json, "progress", evaluation->result ? 1 : json_number(report, "progress", 0));
    json_set_int(json, "eta_ms", json_int(report, "eta_ms", 0));
    return json;
}

struct json *evaluations_to_json(void)
{
    struct json *list = json_new_array();
    EVALUATION_EACH (evaluation) {
        if (!evaluation->removed)
            json_push(list, evaluation_to_json(evaluation));
    }
    return list;
}

static void finish(struct evaluation *evaluation)
{
    evaluation->finished_ms = wall_ms();
    if (!evaluation->result)
        event_add(EVENT_ERROR, "evaluation_failed", NULL, NULL, "%s: %s", evaluation->name,
                  evaluation->failure.message);
    evaluation_save(evaluation, (struct receipt){0});
}

static int start_job(struct evaluation *evaluation, struct err *err)
{
    const struct json *settings = evaluation->settings;
    const struct source *source = source_of(evaluation);
    if (source_is_outdated(source)) {
        err_set(err, ERR_CONFLICT, "the source %s was scanned by older rules", source->name);
        remedy_offer(err, ACTION_REFRESH_SOURCE, source->name, "refresh it, and evaluate again");
        return -1;
    }
    char lines[24], bytes[24], *out = result_path(evaluation);
    snprintf(lines, sizeof lines, "%" PRId64, json_int(settings, "lines", 0));
    snprintf(bytes, sizeof bytes, "%" PRId64, json_int(settings, "context_bytes", 0));
    const char *fixed[][2] = {{"--source", json_str(settings, "source", "")},
                              {"--retrieval", json_str(settings, "retrieval", "")},
                              {"--only", json_str(settings, "only", "")},
                              {"--lines", lines},
                              {"--context-bytes", bytes},
                              {"--out", out},
                              {"--status", evaluation->job.report_path}};
    const char **arguments = NULL;
    size_t count = 0;
    for (size_t i = 0; i < 2 * ARRAY_LEN(fixed); i++)
        *ARRAY_PUSH(arguments, count) = fixed[i / 2][i % 2];
    JSON_EACH (model, json_get(settings, "models")) {
        *ARRAY_PUSH(arguments, count) = "--model";
        *ARRAY_PUSH(arguments, count) = json_as_str(model, "");
    }
    *ARRAY_PUSH(arguments, count) = NULL;
    unlink(out);
    int rc = runner_start(&evaluation->job, arguments, NULL, err);
    free(arguments);
    free(out);
    return rc;
}

/* The figures stay, but not the examples, which quote it. */
static void let_source_go(struct evaluation *evaluation)
{
    runner_stop(&evaluation->job);
    if (evaluation->result) {
        json_set_array(evaluation->result, "examples");
        evaluation_save(evaluation, (struct receipt){0});
    } else if (runner_is_idle(&evaluation->job)) {
        char *path = result_path(evaluation);
        unlink(path);
        free(path);
        err_set(&evaluation->failure, ERR_CONFLICT, "its source has been removed");
        finish(evaluation);
    }
}

static void follow(struct evaluation *evaluation)
{
    enum runner_news news = runner_follow(&evaluation->job, &evaluation->failure);
    if (evaluation->removed) {
        runner_stop(&evaluation->job);
        if (evaluation->erasing || !runner_is_idle(&evaluation->job))
            return;
        evaluation->erasing = true;
        rows_erase(TABLE, evaluation->name, result_path(evaluation), &evaluation->remover, forget,
                   evaluation);
        return;
    }
    /* A job that was told to stop leaves no result, and is started again. */
    if (news == RUNNER_EXITED) {
        struct err ignored;
        char *path = result_path(evaluation);
        evaluation->result = json_parse_file(path, MAX_RESULT_BYTES, &ignored);
        unlink(path);
        free(path);
    }
    if (news == RUNNER_FAILED || (news == RUNNER_EXITED && evaluation->result))
        finish(evaluation);
    const struct source *source = source_of(evaluation);
    if ((!source || source->removed) && evaluation_holds(evaluation, source))
        let_source_go(evaluation);
}

static void follow_all(void)
{
    bool is_one_running = false;
    EVALUATION_EACH (evaluation) {
        follow(evaluation);
        is_one_running |= !runner_is_idle(&evaluation->job);
    }
    EVALUATION_EACH (evaluation) {
        if (is_one_running || evaluation->finished_ms || evaluation->removed)
            continue;
        /* The source's scan and index would be missing, or change under it. */
        const struct source *source = source_of(evaluation);
        if (!source_is_busy(source) && !source->index.wanted &&
            start_job(evaluation, &evaluation->failure) < 0)
            finish(evaluation);
        is_one_running = !runner_is_idle(&evaluation->job);
    }
}

int evaluations_start(struct err *err)
{
    jobs_add_follower(follow_all, evaluations_to_json);
    return rows_load(TABLE, take_row, err);
}
