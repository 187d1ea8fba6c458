#include "inference/upstream/conversation.h"

#include <stdio.h>

#include "inference/upstream/forced_call.h"

/* For calls that a client gave no id. Mistral takes exactly nine letters and digits. */
static void set_id(struct json *object, const char *key, const char *id, size_t number)
{
    char made_up[32];
    snprintf(made_up, sizeof made_up, "call%05zu", number);
    json_set_str(object, key, str_empty(id) ? made_up : id);
}

static void add_calls(const struct chat_message *message, size_t first, struct json *json)
{
    struct json *calls = json_set_array(json, "tool_calls");
    for (size_t i = 0; i < message->n_calls; i++) {
        const struct tool_call *call = &message->calls[i];
        struct json *entry = json_push_object(calls);
        set_id(entry, "id", call->id, first + i);
        json_set_str(entry, "type", "function");
        struct json *function = json_set_object(entry, "function");
        json_set_str(function, "name", call->name);
        json_set_str(function, "arguments", str_empty(call->arguments) ? "{}" : call->arguments);
    }
}

/* Many templates refuse a system message that is not the first, and two user turns in a row. */
static const char *role_at(const struct task *task, size_t index, size_t n_leading)
{
    const char *role = task->messages[index].role;
    return str_eq(role, "system") && index >= n_leading ? "user" : role;
}

/* Sets the content of the message at `index`, with those that join it. Returns the next index. */
static size_t add_content(const struct task *task, size_t index, size_t n_leading,
                          struct json *json)
{
    const char *role = role_at(task, index, n_leading);
    bool joins = str_eq(role, "system") || str_eq(role, "user");
    struct buf text = {0};
    do {
        const char *content = task->messages[index++].content;
        buf_printf(&text, "%s%s", text.len ? "\n\n" : "", content ? content : "");
    } while (joins && index < task->n_messages && str_eq(role_at(task, index, n_leading), role));
    json_set_str(json, "role", role);
    json_set_str(json, "content", buf_str(&text));
    buf_release(&text);
    return index;
}

void conversation_add_messages(const struct task *task, bool with_reasoning, struct json *body)
{
    struct json *messages = json_set_array(body, "messages");
    const struct chat_message *caller = NULL;
    size_t n_leading = 0, n_calls = 0, n_answers = 0;
    while (n_leading < task->n_messages && str_eq(task->messages[n_leading].role, "system"))
        n_leading++;
    for (size_t i = 0; i < task->n_messages;) {
        const struct chat_message *message = &task->messages[i];
        struct json *json = json_push_object(messages);
        i = add_content(task, i, n_leading, json);
        if (with_reasoning && !str_empty(message->reasoning))
            json_set_str(json, "reasoning_content", message->reasoning);
        if (message->n_calls) {
            add_calls(message, n_calls, json);
            n_calls += (caller = message)->n_calls;
            n_answers = 0;
        } else if (str_eq(message->role, "tool")) {
            /* A result that names no call answers the next one. */
            const char *id = message->tool_call_id;
            if (str_empty(id) && caller && n_answers < caller->n_calls)
                id = caller->calls[n_answers].id;
            set_id(json, "tool_call_id", id,
                   n_calls - (caller ? caller->n_calls : 0) + n_answers++);
        }
    }
}

static int set_schema(struct json *object, const char *key, const char *text, struct err *err)
{
    struct json *schema = json_parse(text, strlen(text), err);
    if (!schema)
        return fail_within(err, "a schema");
    json_set(object, key, schema);
    return 0;
}

static int add_tool(const struct tool *tool, struct json *tools, struct err *err)
{
    struct json *entry = json_push_object(tools);
    json_set_str(entry, "type", "function");
    struct json *function = json_set_object(entry, "function");
    json_set_str(function, "name", tool->name);
    json_set_str(function, "description", tool->description ? tool->description : "");
    return set_schema(
        function, "parameters",
        tool->parameters ? tool->parameters : "{\"type\":\"object\",\"properties\":{}}", err);
}

static void add_choice(const struct task *task, const struct target *target, struct json *body)
{
    if (task->tool_choice == TOOL_CHOICE_NONE || forced_call_applies(task, target)) {
        json_set_str(body, "tool_choice", "none");
    } else if (task->tool_choice == TOOL_CHOICE_REQUIRED) {
        json_set_str(body, "tool_choice", "required");
    } else if (task->tool_choice == TOOL_CHOICE_NAMED) {
        struct json *choice = json_set_object(body, "tool_choice");
        json_set_str(choice, "type", "function");
        json_set_str(json_set_object(choice, "function"), "name", task->chosen_tool);
    }
    if (task->single_call || target->is_llama_server)
        json_set_bool(body, "parallel_tool_calls", !task->single_call);
}

static int add_format(const struct task *task, const struct target *target, struct json *body,
                      struct err *err)
{
    bool is_forced = forced_call_applies(task, target);
    if (!is_forced && task->response_format == RESPONSE_TEXT)
        return 0;
    bool has_schema = is_forced || task->response_format == RESPONSE_SCHEMA;
    struct json *format = json_set_object(body, "response_format");
    json_set_str(format, "type", has_schema ? "json_schema" : "json_object");
    if (!has_schema) {
        /* llama-server would take any JSON value. */
        if (target->is_llama_server)
            json_set_str(json_set_object(format, "schema"), "type", "object");
        return 0;
    }
    struct json *named = json_set_object(format, "json_schema");
    json_set_str(named, "name", "response");
    if (!is_forced)
        return set_schema(named, "schema", task->response_schema, err);
    json_set(named, "schema", forced_call_schema(task));
    return 0;
}

int conversation_add_tools(const struct task *task, const struct target *target, struct json *body,
                           struct err *err)
{
    struct json *tools = task->n_tools ? json_set_array(body, "tools") : NULL;
    for (size_t i = 0; i < task->n_tools; i++)
        if (add_tool(&task->tools[i], tools, err) < 0)
            return -1;
    if (tools)
        add_choice(task, target, body);
    return add_format(task, target, body, err);
}
