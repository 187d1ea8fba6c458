/* llama-server's own routes, which llama.vim, llama.vscode, Continue and twinny call. `id_slot` is
 * ignored, since every user asks for slot 0, and so is `n_cmpl`, since one choice is a valid reply.
 */
#include <limits.h>
#include <math.h>

#include "webgui/dialects/chat.h"
#include "webgui/dialects/dialects.h"
#include "webgui/dialects/exchange.h"
#include "webgui/dialects/models.h"

static int read_generation(const struct json *body, struct task_list *list, struct err *err)
{
    struct task *task = list->tasks;
    const struct json *fields = NULL;
    int n_probs = 0;
    if (body_read_settings(body, task, err) < 0 ||
        json_read_int(body, "n_probs", 0, TASK_MAX_LOGPROBS, &n_probs, err) < 0 ||
        json_read_typed(body, "response_fields", JSON_ARRAY, &fields, err) < 0 ||
        chat_read_schema(body, "json_schema", task, err) < 0 ||
        body_check_format(task, "json_schema", err) < 0)
        return -1;
    if (json_count(fields) > 256)
        return fail_invalid(err, "\"response_fields\" may have at most 256 names");
    task->n_logprobs = n_probs ? n_probs : -1;
    return 0;
}

static int read_extra(const struct json *body, struct task *task, struct err *err)
{
    const struct json *chunks = NULL;
    if (json_read_typed(body, "input_extra", JSON_ARRAY, &chunks, err) < 0)
        return -1;
    JSON_EACH (chunk, chunks) {
        const char *path = "", *text = json_str(chunk, "text", NULL);
        if (!text || json_read_str(chunk, "filename", &path, err) < 0)
            return fail_invalid(err, "each of \"input_extra\" must have a string \"text\", and may "
                                     "have a string \"filename\"");
        task_add_snippet(task, path, text);
    }
    return 0;
}

/* `t_max_prompt_ms` is ignored: a warm-up sends 1, and is there to have its whole prompt read. */
static int read_infill(const struct json *body, struct task_list *list, struct err *err)
{
    const char *above = NULL, *line = "", *suffix = "";
    if (json_read_str(body, "input_prefix", &above, err) < 0 ||
        json_read_str(body, "prompt", &line, err) < 0 ||
        json_read_str(body, "input_suffix", &suffix, err) < 0)
        return -1;
    if (!above)
        return fail_invalid(err, "\"input_prefix\" is required: the text above the cursor's line");
    char *prefix = xasprintf("%s%s", above, line);
    struct task *task = task_list_add_fill(list, prefix, suffix);
    free(prefix);

    struct fill *fill = &task->fill;
    if (read_extra(body, task, err) < 0 ||
        json_read_int(body, "n_indent", 0, INT_MAX, &fill->min_indent, err) < 0 ||
        json_read_int(body, "t_max_predict_ms", -1, INT_MAX, &fill->soft_limit_ms, err) < 0)
        return -1;
    fill->soft_limit_ms = MAX(fill->soft_limit_ms, 0);
    return read_generation(body, list, err);
}

static int read_completion(const struct json *body, struct task_list *list, struct err *err)
{
    struct task *task = task_list_add(list, TASK_RAW);
    if (body_read_inputs(body, "prompt", task, err) < 0)
        return -1;
    if (task->n_inputs > 1)
        return fail_invalid(err, "\"prompt\" must be one prompt here" REMEDY
                                 "/v1/completions takes a list");
    task->sampling.top_k = 40;
    task->sampling.top_p = 0.95;
    task->sampling.min_p = 0.05;
    return read_generation(body, list, err);
}

static struct json *piece(const struct answer *answer, const struct choice *choice)
{
    struct json *reply = json_new_object();
    json_set_str(reply, "content", buf_str(&choice->text));
    json_set_int(reply, "index", 0);
    json_set_str(reply, "model", answer->model);
    json_set_bool(reply, "stop", false);
    if (choice->logprobs)
        json_set(reply, "completion_probabilities", choice_token_list(choice));
    return reply;
}

static void add_timing(struct json *timings, const char *stage, int tokens, double ms)
{
    static const char *const keys[] = {"n", "ms", "per_token_ms", "per_second"};
    const double values[] = {tokens, ms, tokens ? ms / tokens : 0, ms > 0 ? 1000 * tokens / ms : 0};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        char *key = xasprintf("%s_%s", stage, keys[i]);
        json_set_number(timings, key, round(values[i] * 1000) / 1000);
        free(key);
    }
}

static const struct json *follow_path(const struct json *value, const char *path)
{
    for (;;) {
        size_t len = strcspn(path, "/");
        char *key = xstrndup(path, len);
        value = json_get(value, key);
        free(key);
        if (!value || !path[len])
            return value;
        path += len + 1;
    }
}

/* Takes the reply. "timings/prompt_n" comes back under that very key, slash and all. */
static struct json *select_fields(struct json *reply, const struct json *paths)
{
    if (!json_first(paths))
        return reply;
    struct json *selected = json_new_object();
    JSON_EACH (item, paths) {
        const char *path = json_as_str(item, "");
        const struct json *value = follow_path(reply, path);
        if (value)
            json_set(selected, path, json_copy(value));
    }
    json_free(reply);
    return selected;
}

static const char *stop_type(const struct choice *choice)
{
    if (choice->reason == FINISH_LENGTH)
        return "limit";
    return choice->reason == FINISH_STOP ? "word" : "eos";
}

static struct json *whole(const struct answer *answer)
{
    const struct choice *choice = answer->choices;
    const struct task_usage *usage = &answer->usage;
    struct json *reply = piece(answer, choice);
    json_set_bool(reply, "stop", true);
    json_set_str(reply, "stop_type", stop_type(choice));
    json_set_str(reply, "stopping_word", choice->stop ? choice->stop : "");
    json_set_str(reply, "finish_detail", finish_reason_name(choice->reason));
    json_set_int(reply, "tokens_evaluated", usage->prompt_tokens);
    json_set_int(reply, "tokens_predicted", usage->completion_tokens);
    /* The plugins show this as how full the context is. */
    json_set_int(reply, "tokens_cached", (int64_t)usage->prompt_tokens + usage->completion_tokens);
    json_set_bool(reply, "truncated", usage->truncated);
    json_set_int(json_set_object(reply, "generation_settings"), "n_ctx", answer->context);

    struct json *timings = json_set_object(reply, "timings");
    json_set_int(timings, "cache_n", usage->cached_tokens);
    add_timing(timings, "prompt", usage->prompt_tokens - usage->cached_tokens, usage->prefill_ms);
    add_timing(timings, "predicted", usage->completion_tokens, usage->decode_ms);
    json_set_int(timings, "draft_n", usage->drafted_tokens);
    json_set_int(timings, "draft_n_accepted", usage->accepted_draft_tokens);
    return select_fields(reply, json_get(answer->request, "response_fields"));
}

/* llama.vscode opens a pop-up for each HTTP error, which under load would be one for each key. */
static struct json *no_suggestion(const struct answer *answer, const struct err *err)
{
    struct json *reply = whole(answer);
    struct json *failure = http_error_body(err);
    json_set(reply, "error", json_copy(json_get(failure, "error")));
    json_free(failure);
    return reply;
}

static int read_tokenize(const struct json *body, struct task_list *list, struct err *err)
{
    struct task *task = task_list_add(list, TASK_TOKENIZE);
    const char *content = "";
    task->add_special = false;
    task->parse_special = true;
    if (json_read_str(body, "content", &content, err) < 0 ||
        json_read_bool(body, "add_special", &task->add_special, err) < 0 ||
        json_read_bool(body, "parse_special", &task->parse_special, err) < 0 ||
        json_read_bool(body, "with_pieces", &task->with_pieces, err) < 0)
        return -1;
    task_add_text(task, content);
    return 0;
}

static struct json *tokens_reply(const struct answer *answer)
{
    struct json *reply = json_new_object();
    char *list = xasprintf("[%s]", buf_str(&answer->tokens));
    json_set(reply, "tokens", json_new_printed(list));
    free(list);
    return reply;
}

static int read_detokenize(const struct json *body, struct task_list *list, struct err *err)
{
    struct task *task = task_list_add(list, TASK_TOKENIZE);
    const struct json *tokens = json_get(body, "tokens");
    if (json_type(tokens) == JSON_ARRAY && !json_first(tokens))
        task_add_text(task, "");
    else if (json_type(json_first(tokens)) != JSON_NUMBER ||
             body_read_inputs(body, "tokens", task, err) < 0)
        return fail_invalid(err, "\"tokens\" must be a list of token ids");
    return 0;
}

static struct json *content_reply(const struct answer *answer)
{
    return json_wrap("content", json_new_str(buf_str(&answer->choices->text)));
}

static int read_template(const struct json *body, struct task_list *list, struct err *err)
{
    return chat_read(body, task_list_add(list, TASK_TEMPLATE), err);
}

static struct json *prompt_reply(const struct answer *answer)
{
    return json_wrap("prompt", json_new_str(buf_str(&answer->choices->text)));
}

#define GENERATION_REPLIES                                                                         \
    .api = API_LLAMA, .id_prefix = "cmpl", .whole = whole, .framing = FRAMING_EVENTS, .piece = piece

static const struct translation infill = {
    .read = read_infill, .overloaded = no_suggestion, GENERATION_REPLIES};
static const struct translation completion = {.read = read_completion, GENERATION_REPLIES};
static const struct translation tokenize = {.read = read_tokenize, .whole = tokens_reply};
static const struct translation detokenize = {.read = read_detokenize, .whole = content_reply};
static const struct translation template = {
    .api = API_OPENAI_CHAT, .read = read_template, .whole = prompt_reply};

static void get_props(struct http_call *call)
{
    struct err err;
    const struct model *model =
        models_resolve_any(http_query(call, "model"), http_caller(call), &err);
    if (!model) {
        http_fail(call, &err);
        return;
    }
    struct json *props = json_new_object();
    json_set_int(json_set_object(props, "default_generation_settings"), "n_ctx", model->context);
    json_set_str(props, "model_alias", model->name);
    json_set_str(props, "bos_token", models_card(model)->bos);
    json_set_str(props, "eos_token", models_card(model)->eos);
    struct json *abilities = json_set_object(props, "chat_template_caps");
    json_set_bool(abilities, "supports_tools", models_calls_tools(model));
    json_set_bool(abilities, "supports_tool_calls", models_calls_tools(model));
    json_set_bool(abilities, "supports_parallel_tool_calls", models_calls_tools(model));
    struct json *modalities = json_set_object(props, "modalities");
    json_set_bool(modalities, "vision", false);
    json_set_bool(modalities, "audio", false);
    json_set_str(props, "build_info", "kennel " KENNEL_VERSION);
    http_reply_json(call, 200, props);
}

const struct route llama_routes[] = {
    EXCHANGE_ROUTE("/infill", infill, NULL, "completion"),
    EXCHANGE_ROUTE("/completion", completion, NULL, "completion"),
    EXCHANGE_ROUTE("/tokenize", tokenize, NULL, NULL),
    EXCHANGE_ROUTE("/detokenize", detokenize, NULL, NULL),
    EXCHANGE_ROUTE("/apply-template", template, NULL, NULL),
    {"GET", "/props", ACCESS_EDITOR, get_props, NULL, NULL},
    {0},
};
