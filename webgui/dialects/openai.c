/* OpenAI's API, with the fill-in-the-middle routes that Mistral and DeepSeek add to it. */
#include "lib/common/units.h"
#include "webgui/dialects/chat.h"
#include "webgui/dialects/dialects.h"
#include "webgui/dialects/exchange.h"
#include "webgui/dialects/models.h"
#include "webgui/dialects/openai_reply.h"
#define MAX_PROMPTS 256
#define DEFAULT_MAX_TOKENS 16 /* OpenAI's, for a prompt with no suffix */

static int read_generation(const struct json *body, struct task *task, struct err *err)
{
    const struct json *options = NULL;
    bool include_usage = false;
    if (json_read_int(body, "n", 1, TASK_MAX_CHOICES, &task->n_choices, err) < 0)
        return -1;
    /* A completion is greedy by default, which would make its alternatives all alike. */
    if (task->n_choices > 1)
        task->sampling.temperature = 1;
    if (body_read_settings(body, task, err) < 0 ||
        json_read_typed(body, "stream_options", JSON_OBJECT, &options, err) < 0 ||
        json_read_bool(options, "include_usage", &include_usage, err) < 0)
        return -1;
    if (chat_read_format(body, "response_format", task, err) < 0 ||
        chat_read_schema(body, "guided_json", task, err) < 0 ||
        chat_read_schema(body, "json_schema", task, err) < 0)
        return -1;
    return body_check_format(task, "response_format", err);
}

static int read_completion_fields(const struct json *body, struct task *task, struct err *err)
{
    int best_of = 1;
    if (read_generation(body, task, err) < 0 ||
        json_read_bool(body, "echo", &task->echo, err) < 0 ||
        json_read_int(body, "best_of", 0, INT32_MAX, &best_of, err) < 0)
        return -1;
    if (best_of > task->n_choices)
        return fail_invalid(err, "\"best_of\" above \"n\" is not supported" REMEDY
                                 "ask for \"n\" choices "
                                 "with \"logprobs\" and pick among them");
    if (task->echo && task->kind == TASK_FILL)
        return fail_invalid(err, "\"echo\" cannot be combined with \"suffix\"");
    /* Some clients write false, as they would for a chat. */
    if (!json_bool(body, "logprobs", true))
        return 0;
    return json_read_int(body, "logprobs", 0, TASK_MAX_LOGPROBS, &task->n_logprobs, err);
}

/* Takes the prompt's text or tokens. */
static int add_prompt(const struct json *body, struct task_input *prompt, const char *suffix,
                      struct task_list *list, struct err *err)
{
    if (suffix && !prompt->text)
        return fail_invalid(err, "\"suffix\" needs a \"prompt\" of text, not of token ids");
    if (suffix)
        return read_completion_fields(body, task_list_add_fill(list, prompt->text, suffix), err);
    struct task *task = task_list_add(list, TASK_RAW);
    *ARRAY_PUSH(task->inputs, task->n_inputs) = *prompt;
    *prompt = (struct task_input){0};
    task->max_tokens = DEFAULT_MAX_TOKENS;
    return read_completion_fields(body, task, err);
}

/* `suffix` is the one to use where the body has none. */
static int read_prompts(const struct json *body, const char *suffix, struct task_list *list,
                        struct err *err)
{
    struct task prompts = {0};
    int rc = json_read_str(body, "suffix", &suffix, err);
    if (rc == 0)
        rc = body_read_inputs(body, "prompt", &prompts, err);
    size_t most = suffix ? 1 : MAX_PROMPTS;
    if (rc == 0 && prompts.n_inputs > most)
        rc = fail_invalid(
            err, "\"prompt\" has %zu entries" REMEDY "send at most %d, or one with a suffix",
            prompts.n_inputs, MAX_PROMPTS);
    for (size_t i = 0; rc == 0 && i < prompts.n_inputs; i++)
        rc = add_prompt(body, &prompts.inputs[i], suffix, list, err);
    task_release(&prompts);
    return rc;
}

static int read_completion(const struct json *body, struct task_list *list, struct err *err)
{
    return read_prompts(body, NULL, list, err);
}

static int read_fim(const struct json *body, struct task_list *list, struct err *err)
{
    return read_prompts(body, "", list, err);
}

static int read_chat(const struct json *body, struct task_list *list, struct err *err)
{
    struct task *task = task_list_add(list, TASK_CHAT);
    bool logprobs = false;
    int n_top = 0;
    if (chat_read(body, task, err) < 0 || read_generation(body, task, err) < 0 ||
        json_read_bool(body, "logprobs", &logprobs, err) < 0 ||
        json_read_int(body, "top_logprobs", 0, TASK_MAX_LOGPROBS, &n_top, err) < 0)
        return -1;
    if (n_top && !logprobs)
        return fail_invalid(err, "\"top_logprobs\" needs \"logprobs\": true");
    task->n_logprobs = logprobs ? n_top : -1;
    return 0;
}

static int read_embeddings(const struct json *body, struct task_list *list, struct err *err)
{
    const char *format = "float";
    if (json_read_str(body, "encoding_format", &format, err) < 0)
        return -1;
    if (!str_eq(format, "float") && !str_eq(format, "base64"))
        return fail_invalid(err, "\"encoding_format\" must be \"float\" or \"base64\"");
    return body_read_inputs(body, "input", task_list_add(list, TASK_EMBED), err);
}

static const struct translation completion = {
    .api = API_OPENAI_TEXT,
    .id_prefix = "cmpl",
    .read = read_completion,
    .whole = openai_text_whole,
    .framing = FRAMING_EVENTS_DONE,
    .piece = openai_text_piece,
    .ending = openai_text_ending,
};

#define CHAT_REPLIES                                                                               \
    .whole = openai_chat_whole, .framing = FRAMING_EVENTS_DONE, .piece = openai_chat_piece,        \
    .ending = openai_chat_ending

const struct translation openai_chat = {
    .api = API_OPENAI_CHAT, .id_prefix = "chatcmpl", .read = read_chat, CHAT_REPLIES};
static const struct translation fim = {
    .api = API_OPENAI_TEXT, .id_prefix = "cmpl", .read = read_fim, CHAT_REPLIES};
static const struct translation embeddings = {
    .read = read_embeddings, .vector = openai_vector, .whole = openai_embeddings};

/* Tabby has this path too, and Refact posts a chat here for a model with no FIM markers. */
void openai_complete(struct http_call *call)
{
    const struct json *body = exchange_body(call);
    if (!body)
        return;
    if (json_get(body, "segments") || json_get(body, "debug_options"))
        exchange_serve(call, &tabby_completion);
    else if (json_get(body, "messages") && !json_get(body, "prompt"))
        exchange_serve(call, &openai_chat);
    else
        exchange_serve(call, &completion);
}

static struct json *describe_model(const struct listed_model *listed)
{
    const struct model *model = listed->model;
    struct json *entry = json_new_object();
    json_set_str(entry, "id", listed_model_name(listed).text);
    json_set_str(entry, "object", "model");
    json_set_int(entry, "created",
                 (listed->adapter ? listed->adapter->added_ms : model->added_ms) / 1000);
    json_set_str(entry, "owned_by", "kennel");
    json_set(entry, "roles", roles_to_json(model->roles));
    json_set_str(entry, "phase", phase_name(model->status.phase));
    if (model->context)
        json_set_int(entry, "context_length", model->context);
    if (models_has_role(model, ROLE_CHAT)) {
        json_set_bool(entry, "supports_tools", models_calls_tools(model));
        json_set_bool(entry, "supports_reasoning", models_reasons(model));
    }
    if (listed->adapter || listed->alias)
        json_set_str(entry, listed->alias ? "alias_of" : "parent", model->name);
    return entry;
}

/* Takes the entry. Anthropic's clients have these routes too, and read other names. */
static struct json *for_client(const struct http_call *call, struct json *entry)
{
    if (!http_header(call, "Anthropic-Version"))
        return entry;
    json_set_str(entry, "type", "model");
    json_set_str(entry, "display_name", json_str(entry, "id", NULL));
    json_set_str(entry, "created_at", format_time(json_int(entry, "created", 0) * 1000).text);
    static const char *const unknown[] = {"capabilities", "deprecated_at", "line", "max_tokens",
                                          "retires_at"};
    for (size_t i = 0; i < ARRAY_LEN(unknown); i++)
        json_set(entry, unknown[i], NULL);
    json_set_str(entry, "lifecycle", "active");
    json_set(entry, "max_input_tokens", json_copy(json_get(entry, "context_length")));
    return entry;
}

static void get_models(struct http_call *call)
{
    struct json *reply = json_new_object();
    json_set_str(reply, "object", "list");
    struct json *data = json_set_array(reply, "data");
    const char *last_id = NULL;
    struct listed_model *list = models_list(http_caller(call));
    for (const struct listed_model *each = list; each->model; each++)
        last_id = json_str(json_push(data, for_client(call, describe_model(each))), "id", NULL);
    free(list);
    json_set_bool(reply, "has_more", false);
    json_set_str(reply, "first_id", json_str(json_first(data), "id", NULL));
    json_set_str(reply, "last_id", last_id);
    http_reply_json(call, 200, reply);
}

static void get_model(struct http_call *call)
{
    struct err err;
    const struct model *model =
        models_resolve_any(http_path_parameter(call), http_caller(call), &err);
    if (!model) {
        http_fail(call, &err);
        return;
    }
    const struct adapter *adapter = models_named_adapter(http_path_parameter(call));
    const struct alias *alias = aliases_named(http_path_parameter(call));
    struct listed_model listed = {model};
    if (alias && alias_listed_model(alias))
        listed.alias = alias;
    else if (adapter && adapters_admit(adapter, http_caller(call)))
        listed.adapter = adapter;
    http_reply_json(call, 200, for_client(call, describe_model(&listed)));
}

const struct route openai_routes[] = {
    {"GET", "/v1/models", ACCESS_EDITOR, get_models, openai_error, NULL},
    {"GET", "/v1/models/{name...}", ACCESS_EDITOR, get_model, openai_error, NULL},
    {"POST", "/v1/completions", ACCESS_EDITOR, openai_complete, openai_error,
     .usage = "completion"},
    EXCHANGE_ROUTE("/v1/chat/completions", openai_chat, openai_error, "chat"),
    EXCHANGE_ROUTE("/v1/embeddings", embeddings, openai_error, "embedding"),
    EXCHANGE_ROUTE("/v1/fim/completions", fim, openai_error, "completion"),
    {"POST", "/beta/completions", ACCESS_EDITOR, openai_complete, openai_error,
     .usage = "completion"},
    {0},
};
