#include "webgui/evaluation/evaluation.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/common/clock.h"
#include "lib/common/fields.h"
#include "webgui/core/config.h"
#include "webgui/records/events.h"
#include "webgui/tuning/source.h"
#include "webgui/tuning/tuning.h"

#define TABLE "evaluations"
#define NAME_PREFIX "eval-"
#define MAX_RESULT_BYTES MIB

static struct list evaluations;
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

static struct evaluation *add_evaluation(const char *name, struct json *order)
{
    struct evaluation *evaluation = xcalloc(1, sizeof *evaluation);
    STR_COPY(evaluation->name, name);
    evaluation->order = order;
    /* A run's verdict has a job of the same template, and no run's name starts so. */
    char *job_name = xasprintf("_%s", name);
    chore_init(&evaluation->job, "eval", job_name, data_path("run/evaluations/%s.json", name));
    free(job_name);
    list_append(&evaluations, &evaluation->link);
    return evaluation;
}

static void forget(void *context)
{
    struct evaluation *evaluation = context;
    list_remove(&evaluations, &evaluation->link);
    chore_release(&evaluation->job);
    json_free(evaluation->order);
    json_free(evaluation->result);
    free(evaluation);
}

static bool make_room(void)
{
    struct evaluation *oldest = NULL;
    size_t count = 0;
    LIST_EACH (evaluation, &evaluations, struct evaluation, link) {
        count += !evaluation->removed;
        if (!oldest && !evaluation->removed && evaluation->finished_ms)
            oldest = evaluation;
    }
    if (count >= MAX_EVALUATIONS && oldest)
        oldest->removed = true;
    return count < MAX_EVALUATIONS || oldest;
}

struct evaluation *evaluation_new(struct json *order, struct err *err)
{
    if (!make_room()) {
        err_set(err, ERR_CONFLICT, "%d evaluations are waiting, the limit; remove some",
                MAX_EVALUATIONS);
        json_free(order);
        return NULL;
    }
    char name[LEDGER_NAME_BYTES];
    snprintf(name, sizeof name, NAME_PREFIX "%" PRId64, ++last_number);
    struct evaluation *evaluation = add_evaluation(name, order);
    evaluation->created_ms = wall_ms();
    return evaluation;
}

struct evaluation *evaluation_find(const char *name, struct err *err)
{
    LIST_EACH (evaluation, &evaluations, struct evaluation, link) {
        if (!evaluation->removed && str_eq(evaluation->name, name))
            return evaluation;
    }
    err_set(err, ERR_NOT_FOUND,
            "there is no evaluation \"%.200s\"; `kennel evaluation list` shows them", name);
    return NULL;
}

/* What is both stored and shown. */
static struct json *facts_to_json(const struct evaluation *evaluation)
{
    struct json *json = json_new_object();
    json_set_str(json, "name", evaluation->name);
    json_set(json, "settings", json_copy(evaluation->order));
    fields_to_json(evaluation_fields, evaluation, json);
    json_set(json, "error", trouble_to_json(&evaluation->trouble));
    return json;
}

void evaluation_save(const struct evaluation *evaluation, struct receipt receipt)
{
    struct json *record = facts_to_json(evaluation);
    json_set(record, "result", evaluation->result ? json_copy(evaluation->result) : NULL);
    json_set_bool(record, "removed", evaluation->removed);
    ledger_save(TABLE, evaluation->name, record, receipt);
}

static int take_row(const char *name, const struct json *record, struct err *err)
{
    if (!str_starts_with(name, NAME_PREFIX) || ledger_check_name(name, err) < 0)
        return fail(err, "its name is not an evaluation's");
    last_number = MAX(last_number, strtol(name + strlen(NAME_PREFIX), NULL, 10) % INT32_MAX);
    struct evaluation *evaluation = add_evaluation(name, json_copy(json_get(record, "settings")));
    if (json_first(json_get(record, "result")))
        evaluation->result = json_copy(json_get(record, "result"));
    trouble_from_json(json_get(record, "error"), &evaluation->trouble);
    evaluation->removed = json_bool(record, "removed", false);
    return fields_from_json(evaluation_fields, evaluation, record, err);
}

int evaluations_load(struct err *err)
{
    return ledger_load(TABLE, take_row, err);
}

struct json *evaluation_to_json(const struct evaluation *evaluation)
{
    bool is_running = !evaluation->finished_ms && !chore_is_idle(&evaluation->job);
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
    LIST_EACH (evaluation, &evaluations, struct evaluation, link) {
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
                  evaluation->trouble.cause);
    evaluation_save(evaluation, (struct receipt){0});
}

static int start_job(struct evaluation *evaluation, struct err *err)
{
    const struct json *order = evaluation->order;
    char lines[24], bytes[24], *out = result_path(evaluation);
    snprintf(lines, sizeof lines, "%" PRId64, json_int(order, "lines", 0));
    snprintf(bytes, sizeof bytes, "%" PRId64, json_int(order, "context_bytes", 0));
    const char *fixed[][2] = {{"--source", json_str(order, "source", "")},
                              {"--retrieval", json_str(order, "retrieval", "")},
                              {"--only", json_str(order, "only", "")},
                              {"--lines", lines},
                              {"--context-bytes", bytes},
                              {"--out", out},
                              {"--status", evaluation->job.report_path}};
    const char **arguments = NULL;
    size_t count = 0;
    for (size_t i = 0; i < 2 * ARRAY_LEN(fixed); i++)
        *ARRAY_PUSH(arguments, count) = fixed[i / 2][i % 2];
    JSON_EACH (model, json_get(order, "models")) {
        *ARRAY_PUSH(arguments, count) = "--model";
        *ARRAY_PUSH(arguments, count) = json_as_str(model, "");
    }
    *ARRAY_PUSH(arguments, count) = NULL;
    unlink(out);
    int rc = chore_start(&evaluation->job, arguments, NULL, err);
    free(arguments);
    free(out);
    return rc;
}

/* It waits for its source's scan and index, which would be missing or change under it. */
static void try_starting(struct evaluation *evaluation)
{
    struct err err;
    const struct source *source = source_find(json_str(evaluation->order, "source", ""), &err);
    if (source &&
        (source_is_busy(source) || source->index.wanted || start_job(evaluation, &err) == 0))
        return;
    trouble_set(&evaluation->trouble, &err, NULL);
    finish(evaluation);
}

static void follow(struct evaluation *evaluation)
{
    enum chore_news news = chore_follow(&evaluation->job, &evaluation->trouble);
    if (evaluation->removed) {
        chore_stop(&evaluation->job);
        if (evaluation->erasing || !chore_is_idle(&evaluation->job))
            return;
        evaluation->erasing = true;
        ledger_erase(TABLE, evaluation->name, result_path(evaluation), &evaluation->remover, forget,
                     evaluation);
        return;
    }
    /* A job that was told to stop leaves no result, and is started again. */
    if (news == CHORE_EXITED) {
        struct err ignored;
        char *path = result_path(evaluation);
        evaluation->result = json_parse_file(path, MAX_RESULT_BYTES, &ignored);
        unlink(path);
        free(path);
    }
    if (news == CHORE_FAILED || (news == CHORE_EXITED && evaluation->result))
        finish(evaluation);
}

void evaluations_follow(void)
{
    bool is_one_running = false;
    LIST_EACH (evaluation, &evaluations, struct evaluation, link) {
        follow(evaluation);
        is_one_running |= !chore_is_idle(&evaluation->job);
    }
    LIST_EACH (evaluation, &evaluations, struct evaluation, link) {
        if (is_one_running || evaluation->finished_ms || evaluation->removed)
            continue;
        try_starting(evaluation);
        is_one_running = !chore_is_idle(&evaluation->job);
    }
}
