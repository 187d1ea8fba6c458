#include "lib/common/remedy.h"

#include "lib/common/fields.h"

/* The subject goes between `before` and `after`. With no method, that is a page of the UI. */
static const struct action {
    const char *id, *label, *command, *method, *before, *after;
} actions[N_ACTIONS] = {
    [ACTION_SHOW_LOG] = {"show_log", "Show the log", "logs", NULL, "#/jobs/", ""},
    [ACTION_RETRY_MODEL] = {"retry_model", "Retry", "model retry", "POST", "/models/", "/retry"},
    [ACTION_REFRESH_SOURCE] = {"refresh_source", "Refresh", "source refresh", "POST", "/sources/",
                               "/refresh"},
    [ACTION_RESUME_RUN] = {"resume_run", "Resume", "finetune resume", "POST", "/runs/", "/resume"},
    [ACTION_STOP_RUN] = {"stop_run", "Stop", "finetune stop", "POST", "/runs/", "/stop"},
    [ACTION_ROLL_BACK] = {"roll_back", "Roll back", "finetune rollback --model", "POST", "/models/",
                          "/rollback"},
};

static const struct field figures[] = {
    FIELD(struct err, retry_after_s, FIELD_INT),
    FIELD(struct err, tokens, FIELD_INT),
    FIELD(struct err, max_tokens, FIELD_INT),
    {0},
};

static char *command_of(const struct err *err)
{
    return xasprintf("kennel %s %s", actions[err->action].command, err->subject);
}

void remedy_offer(struct err *err, enum remedy_action action, const char *subject,
                  const char *advice)
{
    if (err->action)
        return;
    err->action = action;
    STR_COPY(err->subject, subject);
    char *words = xasprintf("%.300s", err->cause_len ? err_remedy(err) : advice);
    char *command = command_of(err);
    if (err->cause_len)
        err->message[err->cause_len] = '\0';
    err->cause_len = 0;
    err_advise(err, "%s (`%s`)", words, command);
    free(command);
    free(words);
}

struct json *remedy_action_to_json(const struct err *err)
{
    if (!err->action)
        return NULL;
    const struct action *action = &actions[err->action];
    char *command = command_of(err);
    char *target = xasprintf("%s%s%s", action->before, err->subject, action->after);
    size_t len = strlen(err_remedy(err)), command_len = strlen(command) + strlen(" (``)");
    struct json *json = json_new_object();
    json_set_str(json, "id", action->id);
    json_set_str(json, "subject", err->subject);
    json_set_str(json, "label", action->label);
    json_set_str(json, "command", command);
    json_set(json, "advice", json_new_strn(err_remedy(err), len - MIN(len, command_len)));
    json_set_str(json, action->method ? "path" : "page", target);
    if (action->method)
        json_set_str(json, "method", action->method);
    free(target);
    free(command);
    return json;
}

void failure_add_to_json(const struct err *err, struct json *object)
{
    json_set_str(object, "code", err_code_name(err->code));
    json_set_str(object, "cause", err_cause(err).text);
    json_set_str(object, "remedy", err_remedy(err));
    if (err->action)
        json_set(object, "action", remedy_action_to_json(err));
    if (err->retry_after_s || err->max_tokens)
        fields_to_json(figures, err, object);
}

struct json *failure_to_json(const struct err *err)
{
    struct json *json = err->message[0] ? json_new_object() : json_new_null();
    if (err->message[0])
        failure_add_to_json(err, json);
    return json;
}

bool failure_from_json(const struct json *json, struct err *err)
{
    const struct json *action = json_get(json, "action");
    struct err ignored;
    *err = (struct err){0};
    if (!*json_str(json, "cause", ""))
        return false;
    err_set(err, err_code_from_name(json_str(json, "code", "")), "%s" REMEDY "%s",
            json_str(json, "cause", ""), json_str(json, "remedy", ""));
    for (enum remedy_action i = ACTION_NONE + 1; i < N_ACTIONS; i++)
        if (str_eq(actions[i].id, json_str(action, "id", NULL)))
            err->action = i;
    STR_COPY(err->subject, json_str(action, "subject", ""));
    fields_from_json(figures, err, json, &ignored);
    return true;
}
