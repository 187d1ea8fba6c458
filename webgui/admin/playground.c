/* OpenAI's routes once more, for people who are logged in: a login never stands in for a key. */
#include "webgui/admin/admin.h"
#include "webgui/dialects/dialects.h"
#include "webgui/dialects/exchange.h"
#include "webgui/dialects/models.h"
#include "webgui/dialects/openai_reply.h"
#include "webgui/http/http.h"

/* The model that predicts edits for the caller, or NULL. Adds the "edit_format" of its prompts. */
static const struct model *offer_edits(struct json *body, const struct caller *caller)
{
    static const char *const names[] = {
        [EDIT_ZETA] = "zeta", [EDIT_ZETA2] = "zeta2", [EDIT_SWEEP] = "sweep"};
    struct err err;
    const struct adapter *adapter;
    const struct model *model = models_resolve(NULL, ROLE_EDIT, caller, &adapter, &err);
    enum edit_format format = model ? models_edit_format(model, adapter) : EDIT_NONE;
    json_set_str(body, "edit_format", names[format]);
    return format == EDIT_NONE ? NULL : model;
}

/* {"completion": [names], "chat": [...], "embedding": [...], "edit": [...]}, each role's default
 * first. */
static void get_models(struct http_call *call)
{
    const struct caller *caller = http_caller(call);
    struct listed_model *list = models_list(caller);
    struct json *body = json_new_object();
    for (enum role role = 0; role < N_ROLES; role++) {
        struct json *names = json_set_array(body, role_name(role));
        const struct model *first = models_default(role, caller);
        if (role == ROLE_EDIT)
            first = offer_edits(body, caller);
        if (first)
            json_push(names, json_new_str(first->name));
        if (first && first->context && role == ROLE_CHAT)
            json_set_int(body, "chat_context", first->context);
        if (first && first->card && role == ROLE_CHAT)
            json_set_bool(body, "chat_tools", models_calls_tools(first));
        if (first && first->card && role == ROLE_COMPLETION)
            json_set_bool(body, "completion_fim", *first->card->fim_family);
        for (const struct listed_model *each = list; each->model; each++)
            if (!each->adapter && (each->alias || each->model != first) &&
                models_has_role(each->model, role))
                json_push(names, json_new_str(listed_model_name(each).text));
    }
    free(list);
    http_reply_json(call, 200, body);
}

const struct route playground_routes[] = {
    {"GET", "/admin/api/playground/models", ACCESS_MEMBER, get_models, NULL, NULL},
    {"POST", "/admin/api/playground/completions", ACCESS_MEMBER, openai_complete, openai_error,
     NULL, ROUTE_ANY_BODY, .usage = "completion"},
    {"POST", "/admin/api/playground/chat", ACCESS_MEMBER, exchange_serve_route, openai_error, NULL,
     ROUTE_ANY_BODY, &openai_chat, "chat"},
    {"POST", "/admin/api/playground/edit", ACCESS_MEMBER, sweep_predict_edit, NULL, NULL,
     ROUTE_ANY_BODY, .usage = "completion"},
    {0},
};
