/* A task on the wire. */
#include "lib/common/fields.h"
#include "lib/worker/task.h"

static const char *const kind_names[N_TASK_KINDS] = {
    [TASK_FILL] = "fill",   [TASK_RAW] = "raw",           [TASK_CHAT] = "chat",
    [TASK_EMBED] = "embed", [TASK_TOKENIZE] = "tokenize", [TASK_TEMPLATE] = "template",
};

static const char *const choice_names[N_TOOL_CHOICES] = {"auto", "none", "required", "named"};
static const char *const format_names[N_RESPONSE_FORMATS] = {"text", "json", "schema"};
static const char *const reasoning_names[N_REASONING_MODES] = {"default", "on", "off"};

static const struct field chat_fields[] = {
    FIELD(struct task, chosen_tool, FIELD_STRING),
    FIELD(struct task, single_call, FIELD_BOOL),
    FIELD(struct task, continues, FIELD_BOOL),
    FIELD(struct task, response_schema, FIELD_STRING),
    {0},
};

static const struct field message_fields[] = {
    FIELD(struct chat_message, reasoning, FIELD_STRING),
    FIELD(struct chat_message, tool_call_id, FIELD_STRING),
    {0},
};

static const struct field call_fields[] = {
    FIELD(struct tool_call, id, FIELD_STRING),
    FIELD(struct tool_call, name, FIELD_STRING),
    FIELD(struct tool_call, arguments, FIELD_STRING),
    {0},
};

static const struct field tool_fields[] = {
    FIELD(struct tool, name, FIELD_STRING),
    FIELD(struct tool, description, FIELD_STRING),
    FIELD(struct tool, parameters, FIELD_STRING),
    {0},
};

static const struct field task_fields[] = {
    FIELD(struct task, user, FIELD_STRING),
    FIELD(struct task, n_choices, FIELD_INT),
    FIELD(struct task, max_tokens, FIELD_INT),
    FIELD(struct task, n_logprobs, FIELD_INT),
    FIELD(struct task, echo, FIELD_BOOL),
    FIELD(struct task, exact, FIELD_BOOL),
    FIELD(struct task, stream, FIELD_BOOL),
    FIELD(struct task, ignore_eos, FIELD_BOOL),
    FIELD(struct task, truncate, FIELD_BOOL),
    FIELD(struct task, add_special, FIELD_BOOL),
    FIELD(struct task, parse_special, FIELD_BOOL),
    FIELD(struct task, with_pieces, FIELD_BOOL),
    FIELD(struct task, background, FIELD_BOOL),
    FIELD(struct task, adapter, FIELD_STRING),
    FIELD(struct task, adapter_digest, FIELD_STRING),
    FIELD(struct task, reference, FIELD_STRING),
    FIELD(struct task, query, FIELD_STRING),
    {0},
};

static const struct field fill_fields[] = {
    FIELD(struct fill, prefix, FIELD_STRING),     FIELD(struct fill, typed, FIELD_STRING),
    FIELD(struct fill, suffix, FIELD_STRING),     FIELD(struct fill, closers, FIELD_STRING),
    FIELD(struct fill, path, FIELD_STRING),       FIELD(struct fill, repository, FIELD_STRING),
    FIELD(struct fill, language, FIELD_STRING),   FIELD(struct fill, min_indent, FIELD_INT),
    FIELD(struct fill, soft_limit_ms, FIELD_INT), {0},
};

static const struct field sampling_fields[] = {
    FIELD(struct sampling, unset, FIELD_INT),
    FIELD(struct sampling, temperature, FIELD_DOUBLE),
    FIELD(struct sampling, top_p, FIELD_DOUBLE),
    FIELD(struct sampling, min_p, FIELD_DOUBLE),
    FIELD(struct sampling, top_k, FIELD_INT),
    FIELD(struct sampling, repeat_penalty, FIELD_DOUBLE),
    FIELD(struct sampling, presence_penalty, FIELD_DOUBLE),
    FIELD(struct sampling, frequency_penalty, FIELD_DOUBLE),
    FIELD(struct sampling, seed, FIELD_INT64),
    {0},
};

static void write_fill(const struct fill *fill, struct json *object)
{
    fields_to_json(fill_fields, fill, object);
    struct json *snippets = json_set_array(object, "snippets");
    for (size_t i = 0; i < fill->n_snippets; i++) {
        struct json *snippet = json_push_object(snippets);
        json_set_str(snippet, "path", fill->snippets[i].path);
        json_set_str(snippet, "text", fill->snippets[i].text);
    }
}

static void write_sampling(const struct sampling *sampling, struct json *object)
{
    fields_to_json(sampling_fields, sampling, object);
    struct json *biases = json_set_array(object, "biases");
    for (size_t i = 0; i < sampling->n_biases; i++) {
        struct json *bias = json_push_object(biases);
        json_set_int(bias, "token", sampling->biases[i].token);
        json_set_number(bias, "bias", CLAMP(sampling->biases[i].bias, -1e30, 1e30));
    }
}

static struct json *input_to_json(const struct task_input *input)
{
    if (input->text)
        return json_new_str(input->text);
    struct json *tokens = json_new_array();
    for (size_t i = 0; i < input->n_tokens; i++)
        json_push(tokens, json_new_int(input->tokens[i]));
    return tokens;
}

static void write_message(const struct chat_message *message, struct json *object)
{
    json_set_str(object, "role", message->role);
    json_set_str(object, "content", message->content);
    fields_to_json(message_fields, message, object);
    struct json *calls = message->n_calls ? json_set_array(object, "calls") : NULL;
    for (size_t i = 0; i < message->n_calls; i++)
        fields_to_json(call_fields, &message->calls[i], json_push_object(calls));
}

static void write_chat_options(const struct task *task, struct json *object)
{
    fields_to_json(chat_fields, task, object);
    json_set_str(object, "tool_choice", choice_names[task->tool_choice]);
    json_set_str(object, "response_format", format_names[task->response_format]);
    json_set_str(object, "reasoning", reasoning_names[task->reasoning]);
    struct json *tools = json_set_array(object, "tools");
    for (size_t i = 0; i < task->n_tools; i++)
        fields_to_json(tool_fields, &task->tools[i], json_push_object(tools));
}

struct json *task_to_json(const struct task *task)
{
    struct json *object = json_new_object();
    json_set_str(object, "kind", kind_names[task->kind]);
    fields_to_json(task_fields, task, object);
    write_sampling(&task->sampling, json_set_object(object, "sampling"));
    if (task->kind == TASK_FILL)
        write_fill(&task->fill, json_set_object(object, "fill"));
    if (task->kind == TASK_CHAT || task->kind == TASK_TEMPLATE || task->kind == TASK_RAW)
        write_chat_options(task, object);

    struct json *stops = json_set_array(object, "stops"),
                *inputs = json_set_array(object, "inputs");
    struct json *messages = json_set_array(object, "messages");
    for (size_t i = 0; i < task->n_stops; i++)
        json_push(stops, json_new_str(task->stops[i]));
    for (size_t i = 0; i < task->n_inputs; i++)
        json_push(inputs, input_to_json(&task->inputs[i]));
    for (size_t i = 0; i < task->n_messages; i++)
        write_message(&task->messages[i], json_push_object(messages));
    return object;
}

/* An id that is no token becomes -1, which no vocabulary holds. */
static int32_t token_from_json(const struct json *value)
{
    int64_t id = json_as_int(value, -1);
    return id < 0 || id > INT32_MAX ? -1 : (int32_t)id;
}

static void read_message(const struct json *object, struct task *task)
{
    struct chat_message *message =
        task_add_message(task, json_str(object, "role", ""), json_str(object, "content", ""));
    message->reasoning = xstrdup(json_str(object, "reasoning", NULL));
    message->tool_call_id = xstrdup(json_str(object, "tool_call_id", NULL));
    JSON_EACH (call, json_get(object, "calls"))
        chat_message_add_call(message, json_str(call, "id", NULL), json_str(call, "name", NULL),
                              json_str(call, "arguments", NULL));
}

static int read_chat_options(const struct json *object, struct task *task, struct err *err)
{
    JSON_EACH (tool, json_get(object, "tools"))
        *ARRAY_PUSH(task->tools, task->n_tools) = (struct tool){
            xstrdup(json_str(tool, "name", "")), xstrdup(json_str(tool, "description", NULL)),
            xstrdup(json_str(tool, "parameters", NULL))};
    int choice = str_index(choice_names, N_TOOL_CHOICES, json_str(object, "tool_choice", "auto"));
    int format =
        str_index(format_names, N_RESPONSE_FORMATS, json_str(object, "response_format", "text"));
    int reasoning =
        str_index(reasoning_names, N_REASONING_MODES, json_str(object, "reasoning", "default"));
    if (choice < 0 || format < 0 || reasoning < 0)
        return fail_invalid(err, "the task has a tool choice, response format or reasoning mode "
                                 "that this worker does not know");
    task->tool_choice = (enum tool_choice)choice;
    task->response_format = (enum response_format)format;
    task->reasoning = (enum reasoning_mode)reasoning;
    return fields_from_json(chat_fields, task, object, err);
}

static void read_lists(const struct json *object, struct task *task)
{
    JSON_EACH (stop, json_get(object, "stops"))
        task_add_stop(task, json_as_str(stop, ""));
    JSON_EACH (message, json_get(object, "messages"))
        read_message(message, task);
    JSON_EACH (snippet, json_get(json_get(object, "fill"), "snippets"))
        task_add_snippet(task, json_str(snippet, "path", NULL), json_str(snippet, "text", ""));
    JSON_EACH (bias, json_get(json_get(object, "sampling"), "biases"))
        *ARRAY_PUSH(task->sampling.biases, task->sampling.n_biases) = (struct token_bias){
            token_from_json(json_get(bias, "token")), json_number(bias, "bias", 0)};
    JSON_EACH (item, json_get(object, "inputs")) {
        struct task_input *input = ARRAY_PUSH(task->inputs, task->n_inputs);
        input->text = xstrdup(json_as_str(item, NULL));
        JSON_EACH (token, item)
            *ARRAY_PUSH(input->tokens, input->n_tokens) = token_from_json(token);
    }
}

int task_from_json(const struct json *json, struct task *task, struct err *err)
{
    *task = (struct task){0};
    int kind = str_index(kind_names, N_TASK_KINDS, json_str(json, "kind", NULL));
    if (kind < 0)
        return fail_invalid(err, "the task is of a kind that this worker does not know");
    *task = task_new((enum task_kind)kind);
    read_lists(json, task);
    if (fields_from_json(task_fields, task, json, err) < 0 ||
        fields_from_json(fill_fields, &task->fill, json_get(json, "fill"), err) < 0 ||
        fields_from_json(sampling_fields, &task->sampling, json_get(json, "sampling"), err) < 0 ||
        read_chat_options(json, task, err) < 0 || task_check(task, err) < 0) {
        task_release(task);
        return -1;
    }
    if (task->kind == TASK_FILL && !task->fill.prefix)
        task->fill.prefix = xstrdup("");
    if (task->kind == TASK_FILL && !task->fill.suffix)
        task->fill.suffix = xstrdup("");
    return 0;
}
