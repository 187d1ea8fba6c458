/* The admin API's routes for evaluations. */
#include "lib/training/evaluation_file.h"
#include "webgui/admin/admin.h"
#include "webgui/dialects/models.h"
#include "webgui/evaluation/evaluation.h"
#include "webgui/retrieval/retrieval.h"
#include "webgui/sources/source.h"

static int read_source(const struct json *body, struct json *settings, struct err *err)
{
    const char *name = NULL;
    if (json_read_str(body, "source", &name, err) < 0)
        return -1;
    if (!name)
        return fail_invalid(err, "\"source\" must name the source to measure on");
    const struct source *source = source_find(name, err);
    if (!source)
        return -1;
    if (!source->summary && !source_is_busy(source))
        return fail_as(err, ERR_CONFLICT,
                       "the source %s has no files yet" REMEDY "`kennel source list` says why",
                       source->name);
    json_set_str(settings, "source", source->name);
    return 0;
}

/* With its adapter spelt out, so that no later activation changes what it means. */
static int add_model(struct json *models, const char *name, struct err *err)
{
    const struct adapter *adapter;
    const struct model *model = models_resolve(name, ROLE_COMPLETION, NULL, &adapter, err);
    if (!model || retrieval_check_model(model, err) < 0)
        return -1;
    char *spelt = xasprintf("%s:%s", model->name, adapter ? adapter->name : ADAPTER_NONE);
    json_push(models, json_new_str(spelt));
    free(spelt);
    return 0;
}

static int read_models(const struct json *body, struct json *settings, struct err *err)
{
    const struct json *names = NULL;
    if (json_read_typed(body, "models", JSON_ARRAY, &names, err) < 0)
        return -1;
    if (json_count(names) > EVAL_MAX_MODELS)
        return fail_invalid(err, "an evaluation takes up to %d models, and %zu were given",
                            EVAL_MAX_MODELS, json_count(names));
    struct json *models = json_set_array(settings, "models");
    JSON_EACH (name, names) {
        if (json_type(name) != JSON_STRING)
            return fail_invalid(err, "\"models\" must be a list of names");
        if (add_model(models, json_as_str(name, NULL), err) < 0)
            return -1;
    }
    return json_first(models) ? 0 : add_model(models, NULL, err);
}

/* The first of the three is the default. */
static int read_choice(const struct json *body, const char *key, const char *const choices[3],
                       struct json *settings, struct err *err)
{
    const char *choice = choices[0];
    if (json_read_str(body, key, &choice, err) < 0)
        return -1;
    if (str_index(choices, 3, choice) < 0)
        return fail_invalid(err, "\"%s\" must be \"%s\", \"%s\" or \"%s\"", key, choices[0],
                            choices[1], choices[2]);
    json_set_str(settings, key, choice);
    return 0;
}

static struct json *read_settings(const struct json *body, struct err *err)
{
    static const char *const retrievals[] = {EVAL_RETRIEVAL_NAMES}, *const groups[] = {
                                                                        EVAL_GROUP_NAMES};
    struct json *settings = json_new_object();
    int lines = EVAL_DEFAULT_LINES, context_bytes = EVAL_DEFAULT_CONTEXT_BYTES;
    if (read_source(body, settings, err) < 0 || read_models(body, settings, err) < 0 ||
        read_choice(body, "retrieval", retrievals, settings, err) < 0 ||
        read_choice(body, "only", groups, settings, err) < 0 ||
        json_read_int(body, "lines", 1, EVAL_MAX_LINES, &lines, err) < 0 ||
        json_read_int(body, "context_bytes", EVAL_MIN_CONTEXT_BYTES, EVAL_MAX_CONTEXT_BYTES,
                      &context_bytes, err) < 0) {
        json_free(settings);
        return NULL;
    }
    json_set_int(settings, "lines", lines);
    json_set_int(settings, "context_bytes", context_bytes);
    return settings;
}

static void start_evaluation(struct http_call *call)
{
    struct err err;
    const struct json *body = http_json(call, &err);
    struct json *settings = body ? read_settings(body, &err) : NULL;
    const struct evaluation *evaluation = settings ? evaluation_new(settings, &err) : NULL;
    if (!evaluation) {
        http_fail(call, &err);
        return;
    }
    http_audit_subject(call, evaluation->name);
    evaluation_save(evaluation, (struct receipt){call, 201, evaluation_to_json(evaluation)});
}

/* The one that the path names; or NULL, with the call answered. */
static struct evaluation *api_evaluation(struct http_call *call)
{
    struct err err;
    struct evaluation *evaluation = evaluation_find(http_path_parameter(call), &err);
    if (!evaluation)
        http_fail(call, &err);
    return evaluation;
}

static void get_evaluation(struct http_call *call)
{
    const struct evaluation *evaluation = api_evaluation(call);
    if (!evaluation)
        return;
    struct json *body = evaluation_to_json(evaluation);
    struct json *result =
        json_set(body, "result", evaluation->result ? json_copy(evaluation->result) : NULL);
    /* The examples quote the source. */
    if (evaluation->result && http_caller(call)->kind != CALLER_ADMIN)
        json_set_array(result, "examples");
    http_reply_json(call, 200, body);
}

static void remove_evaluation(struct http_call *call)
{
    struct evaluation *evaluation = api_evaluation(call);
    if (!evaluation)
        return;
    http_hold(call, &evaluation->remover);
    evaluation->removed = true;
    evaluation_save(evaluation, (struct receipt){0});
}

static void list_evaluations(struct http_call *call)
{
    struct json *body = json_new_object();
    json_set(body, "evaluations", evaluations_to_json());
    http_reply_json(call, 200, body);
}

#define EVALUATIONS "/admin/api/evaluations"

const struct route evaluation_routes[] = {
    {"GET", EVALUATIONS, ACCESS_VIEWER, list_evaluations, NULL, NULL},
    {"POST", EVALUATIONS, ACCESS_ADMIN, start_evaluation, NULL, "evaluation_started",
     "source models retrieval only lines context_bytes"},
    {"GET", EVALUATIONS "/{name}", ACCESS_VIEWER, get_evaluation, NULL, NULL},
    {"DELETE", EVALUATIONS "/{name}", ACCESS_ADMIN, remove_evaluation, NULL, "evaluation_removed"},
    {0},
};
