/* Ollama's API. `num_ctx` is ignored, and so is `keep_alive` beside a prompt: on a shared server,
 * what is loaded and how is the operator's choice. */
#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "lib/prompt/fim_family.h"
#include "webgui/dialects/chat.h"
#include "webgui/dialects/dialects.h"
#include "webgui/dialects/exchange.h"
#include "webgui/dialects/models.h"
#include "webgui/dialects/ollama_models.h"

/* Copilot refuses a server below 0.6.4. */
#define COMPATIBLE_VERSION "0.24.0"

static struct json *error_body(const struct err *err)
{
    return json_wrap("error", json_new_str(err->message));
}

/* The model of any role that the body names; or NULL, and the call has been refused. */
static const struct model *named_model(struct http_call *call, const struct json *body)
{
    struct err err;
    const char *name = NULL, *older_name = NULL;
    const struct model *model = NULL;
    if (json_read_str(body, "model", &name, &err) == 0 &&
        json_read_str(body, "name", &older_name, &err) == 0)
        model = models_resolve_any(str_empty(name) ? older_name : name, http_caller(call), &err);
    if (!model)
        http_fail(call, &err);
    return model;
}

static int read_generation(const struct json *body, struct task *task, struct err *err)
{
    const struct json *options = NULL;
    bool logprobs = false;
    int n_top = 0;
    task->stream = true;
    if (task->kind == TASK_RAW) {
        task->sampling.top_k = 40;
        task->sampling.top_p = 0.9;
    }
    if (json_read_typed(body, "options", JSON_OBJECT, &options, err) < 0 ||
        body_read_settings(body, task, err) < 0 || body_read_sampling(options, task, err) < 0 ||
        json_read_bool(body, "logprobs", &logprobs, err) < 0 ||
        json_read_int(body, "top_logprobs", 0, TASK_MAX_LOGPROBS, &n_top, err) < 0)
        return -1;
    task->n_logprobs = logprobs ? n_top : -1;
    if (chat_read_schema(body, "format", task, err) < 0 ||
        (task->kind == TASK_CHAT && chat_read_effort(body, "think", task, err) < 0))
        return -1;
    return body_check_format(task, "format", err);
}

static bool holds_marker(const char *prompt, const char *marker)
{
    return strstr(prompt, marker + strspn(marker, " ")) != NULL;
}

/* twinny writes the markers itself, and does not say "raw". */
static bool holds_fim_markers(const char *prompt)
{
    const struct fim_family *family;
    for (size_t i = 0; (family = fim_family_at(i)); i++) {
        if (holds_marker(prompt, family->prefix) && holds_marker(prompt, family->suffix))
            return true;
    }
    return false;
}

/* An empty suffix is a cursor at the end of a file. But Ollama's Go client, and so its CLI, writes
 * every string field, empty or not, and gives itself away by its empty "template". */
static bool asks_for_fill(const struct json *body)
{
    const char *suffix = json_str(body, "suffix", NULL);
    if (!str_empty(suffix))
        return true;
    return suffix && !json_get(body, "template") && !json_bool(body, "raw", false);
}

/* A base model has no chat format to put a prompt in. */
static bool names_base_model(const struct json *body)
{
    struct err ignored;
    const char *name = json_str(body, "model", NULL);
    const struct adapter *adapter;
    const struct model *model = models_resolve(name, ROLE_CHAT, NULL, &adapter, &ignored);
    return !model || !models_has_role(model, ROLE_CHAT);
}

static int read_prompt(const struct json *body, bool is_base, struct task_list *list,
                       struct err *err)
{
    const char *prompt = "", *suffix = "", *system = "";
    bool raw = false;
    if (json_read_str(body, "prompt", &prompt, err) < 0 ||
        json_read_str(body, "suffix", &suffix, err) < 0 ||
        json_read_str(body, "system", &system, err) < 0 ||
        json_read_bool(body, "raw", &raw, err) < 0)
        return -1;
    if (raw && *system)
        return fail_invalid(err, "\"raw\" cannot be combined with \"system\"");
    if (asks_for_fill(body)) {
        task_list_add_fill(list, prompt, suffix);
    } else if (raw || holds_fim_markers(prompt) || (!*system && is_base)) {
        task_add_text(task_list_add(list, TASK_RAW), prompt);
    } else {
        struct task *task = task_list_add(list, TASK_CHAT);
        if (*system)
            task_add_message(task, "system", system);
        task_add_message(task, "user", prompt);
    }
    return 0;
}

static int read_generate(const struct json *body, struct task_list *list, struct err *err)
{
    return read_prompt(body, false, list, err) < 0 ? -1 : read_generation(body, list->tasks, err);
}

static int read_base_generate(const struct json *body, struct task_list *list, struct err *err)
{
    return read_prompt(body, true, list, err) < 0 ? -1 : read_generation(body, list->tasks, err);
}

static int read_chat(const struct json *body, struct task_list *list, struct err *err)
{
    struct task *task = task_list_add(list, TASK_CHAT);
    if (chat_read(body, task, err) < 0 || read_generation(body, task, err) < 0)
        return -1;
    task->continues = json_bool(body, "continue_final_message", task_ends_with_assistant(task));
    return 0;
}

static struct json *line(const char *model, const struct choice *choice, bool is_chat)
{
    struct json *reply = json_new_object();
    json_set_str(reply, "model", model);
    json_set_str(reply, "created_at", format_time(wall_ms()).text);
    if (is_chat) {
        struct json *message = json_set_object(reply, "message");
        json_set_str(message, "role", "assistant");
        json_set_str(message, "content", buf_str(&choice->text));
        parts_set_reasoning(&choice->parts, message, "thinking");
    } else {
        json_set_str(reply, "response", buf_str(&choice->text));
        parts_set_reasoning(&choice->parts, reply, "thinking");
    }
    if (json_first(choice->logprobs))
        json_set(reply, "logprobs", choice_token_list(choice));
    json_set_bool(reply, "done", false);
    return reply;
}

static struct json *mark_done(struct json *reply, const char *reason)
{
    json_set_bool(reply, "done", true);
    json_set_str(reply, "done_reason", reason);
    return reply;
}

static void set_duration(struct json *reply, const char *key, double ms)
{
    json_set_int(reply, key, (int64_t)(ms * 1e6));
}

static void add_prompt_figures(struct json *reply, const struct answer *answer)
{
    set_duration(reply, "total_duration", answer->total_ms);
    set_duration(reply, "load_duration", answer->usage.queue_ms);
    json_set_int(reply, "prompt_eval_count", answer->usage.prompt_tokens);
}

static struct json *last_line(const struct answer *answer, bool is_chat)
{
    struct json *reply = line(answer->model, answer->choices, is_chat);
    mark_done(reply, choice_plain_reason(answer->choices));
    add_prompt_figures(reply, answer);
    json_set_bool(reply, "truncated", answer->usage.truncated);
    json_set_int(reply, "prompt_eval_cached_count", answer->usage.cached_tokens);
    set_duration(reply, "prompt_eval_duration", answer->usage.prefill_ms);
    json_set_int(reply, "eval_count", answer->usage.completion_tokens);
    set_duration(reply, "eval_duration", answer->usage.decode_ms);
    return reply;
}

static struct json *generate_piece(const struct answer *answer, const struct choice *choice)
{
    return line(answer->model, choice, false);
}

static struct json *generate_whole(const struct answer *answer)
{
    return last_line(answer, false);
}

/* Arguments are an object here, so calls wait for the end. */
static struct json *chat_piece(const struct answer *answer, const struct choice *choice)
{
    const struct parts *parts = &choice->parts;
    bool within_call = parts->count && parts->items[parts->count - 1].kind == PART_CALL;
    return within_call && !json_first(choice->logprobs) ? NULL : line(answer->model, choice, true);
}

/* A call that was cut short is left out. */
static struct json *with_calls(struct json *reply, const struct parts *parts)
{
    struct json *calls = NULL;
    for (size_t i = 0; i < parts->count; i++) {
        const struct part *part = &parts->items[i];
        struct json *arguments = part->kind == PART_CALL ? part_arguments(part) : NULL;
        if (!arguments)
            continue;
        calls = calls ? calls : json_set_array(json_edit(reply, "message"), "tool_calls");
        struct json *call = json_push_object(calls);
        json_set_str(call, "id", part->id);
        struct json *function = json_set_object(call, "function");
        json_set_int(function, "index", part->call);
        json_set_str(function, "name", part->name);
        json_set(function, "arguments", arguments);
    }
    return reply;
}

static struct json *chat_whole(const struct answer *answer)
{
    return with_calls(last_line(answer, true), &answer->choices->parts);
}

/* Some clients read no message from the last line. */
static void chat_ending(const struct answer *answer, struct json *frames)
{
    const struct parts *parts = &answer->choices->parts;
    if (parts->n_calls)
        json_push(frames, with_calls(line(answer->model, &(struct choice){0}, true), parts));
    json_push(frames, last_line(answer, true));
}

/* A request with nothing to answer asks for the model to be loaded, or with a `keep_alive` of 0,
 * says that this client is done with it. That unloads it only where there are no keys, and so
 * nobody else to need it. */
static void answer_load(struct http_call *call, const struct json *body, bool is_chat)
{
    const struct model *model = named_model(call, body);
    if (!model)
        return;
    struct err err;
    int64_t keep_ms = json_int(body, "keep_alive", -1);
    parse_duration(json_str(body, "keep_alive", ""), &keep_ms, &err);
    struct json *reply = line(model->name, &(struct choice){0}, is_chat);
    if (keep_ms == 0 && http_caller(call)->kind == CALLER_ANONYMOUS)
        fleet_release(model->name);
    if (keep_ms == 0 || fleet_admit(json_str(reply, "model", ""), &err) == 0) {
        http_reply_json(call, 200, mark_done(reply, keep_ms == 0 ? "unload" : "load"));
    } else {
        json_free(reply);
        http_fail(call, &err);
    }
}

static bool is_blank(const struct json *value)
{
    return !value || str_eq(json_as_str(value, NULL), "") ||
           (json_type(value) == JSON_ARRAY && !json_first(value));
}

#define GENERATE_REPLIES                                                                           \
    .api = API_OLLAMA_GENERATE, .whole = generate_whole, .framing = FRAMING_LINES,                 \
    .piece = generate_piece

static void post_generate(struct http_call *call)
{
    static const struct translation generate = {.read = read_generate, GENERATE_REPLIES},
                                    on_base = {.read = read_base_generate, GENERATE_REPLIES};
    const struct json *body = exchange_body(call);
    if (body && is_blank(json_get(body, "prompt")) && is_blank(json_get(body, "suffix")))
        answer_load(call, body, false);
    else if (body)
        exchange_serve(call, names_base_model(body) ? &on_base : &generate);
}

static void post_chat(struct http_call *call)
{
    static const struct translation chat = {.api = API_OLLAMA_CHAT,
                                            .read = read_chat,
                                            .whole = chat_whole,
                                            .framing = FRAMING_LINES,
                                            .piece = chat_piece,
                                            .ending = chat_ending};
    const struct json *body = exchange_body(call);
    if (body && is_blank(json_get(body, "messages")))
        answer_load(call, body, true);
    else if (body)
        exchange_serve(call, &chat);
}

static int read_embed(const struct json *body, struct task_list *list, struct err *err)
{
    if (body_read_inputs(body, "input", task_list_add(list, TASK_EMBED), err) < 0)
        return -1;
    list->tasks->truncate = true;
    return json_read_bool(body, "truncate", &list->tasks->truncate, err);
}

static struct json *embed_reply(const struct answer *answer)
{
    struct json *reply = json_new_object();
    json_set_str(reply, "model", answer->model);
    struct json *vectors = json_set_array(reply, "embeddings");
    for (size_t i = 0; i < answer->n_choices; i++)
        json_push(vectors, choice_printed_vector(&answer->choices[i]));
    add_prompt_figures(reply, answer);
    return reply;
}

static int read_old_embed(const struct json *body, struct task_list *list, struct err *err)
{
    const char *prompt = json_str(body, "prompt", NULL);
    if (!prompt)
        return fail_invalid(err, "\"prompt\" must be a string" REMEDY "/api/embed takes a list");
    struct task *task = task_list_add(list, TASK_EMBED);
    task_add_text(task, prompt);
    task->truncate = true;
    return 0;
}

static struct json *old_embed_reply(const struct answer *answer)
{
    return json_wrap("embedding", answer_vector_list(answer, 0));
}

static const struct translation embed = {
    .read = read_embed, .vector = answer_vector_list, .whole = embed_reply};
static const struct translation old_embed = {.read = read_old_embed, .whole = old_embed_reply};

static void get_version(struct http_call *call)
{
    http_reply_json(call, 200, json_wrap("version", json_new_str(COMPATIBLE_VERSION)));
}

static void get_tags(struct http_call *call)
{
    http_reply_json(call, 200, ollama_models(http_caller(call), false));
}

static void get_running(struct http_call *call)
{
    http_reply_json(call, 200, ollama_models(http_caller(call), true));
}

static void post_show(struct http_call *call)
{
    const struct json *body = exchange_body(call);
    const struct model *model = body ? named_model(call, body) : NULL;
    if (model)
        http_reply_json(call, 200, ollama_show(model));
}

/* `ollama run` pulls a model that it was told does not exist, and prints only this second error. */
static void post_pull(struct http_call *call)
{
    const struct json *body = exchange_body(call);
    if (!body || !named_model(call, body))
        return;
    http_reply_json(call, 200, json_wrap("status", json_new_str("success")));
}

const struct route ollama_routes[] = {
    {"GET", "/api/version", ACCESS_EDITOR, get_version, error_body, NULL},
    {"GET", "/api/tags", ACCESS_EDITOR, get_tags, error_body, NULL},
    {"GET", "/api/ps", ACCESS_EDITOR, get_running, error_body, NULL},
    {"POST", "/api/show", ACCESS_EDITOR, post_show, error_body, NULL},
    {"POST", "/api/pull", ACCESS_EDITOR, post_pull, error_body, NULL},
    {"POST", "/api/generate", ACCESS_EDITOR, post_generate, error_body, .usage = "completion"},
    {"POST", "/api/chat", ACCESS_EDITOR, post_chat, error_body, .usage = "chat"},
    EXCHANGE_ROUTE("/api/embed", embed, error_body, "embedding"),
    EXCHANGE_ROUTE("/api/embeddings", old_embed, error_body, "embedding"),
    {0},
};
