#include "webgui/dialects/chat.h"

#include "webgui/dialects/content.h"

int chat_read_each(const struct json *object, const char *key, size_t most, chat_entry_fn *read,
                   struct task *task, struct err *err)
{
    const struct json *list = NULL;
    if (json_read_typed(object, key, JSON_ARRAY, &list, err) < 0)
        return -1;
    if (json_count(list) > most)
        return fail_invalid(err, "\"%s\" has %zu entries" REMEDY "send at most %zu", key,
                            json_count(list), most);
    size_t index = 0;
    JSON_EACH (entry, list) {
        if (json_type(entry) != JSON_OBJECT)
            return fail_invalid(err, "%s[%zu] must be an object", key, index);
        if (read(entry, task, err) < 0)
            return fail_within(err, "%s[%zu]", key, index);
        index++;
    }
    return 0;
}

int chat_read_messages(const struct json *body, chat_entry_fn *read, struct task *task,
                       struct err *err)
{
    const struct json *messages = json_get(body, "messages");
    if (json_type(messages) != JSON_ARRAY || !json_first(messages))
        return fail_invalid(err, "\"messages\" must be a list of 1 to %d messages",
                            TASK_MAX_MESSAGES);
    return chat_read_each(body, "messages", TASK_MAX_MESSAGES, read, task, err);
}

const char *chat_read_role(const struct json *message, struct err *err)
{
    static const char *const said[] = {"system",    "developer", "user",
                                       "assistant", "tool",      "function"};
    static const char *const meant[] = {"system", "system", "user", "assistant", "tool", "tool"};
    int at = str_index(said, ARRAY_LEN(said), json_str(message, "role", ""));
    if (at >= 0)
        return meant[at];
    err_set(err, ERR_INVALID_REQUEST,
            "\"role\" must be system, developer, user, assistant or tool");
    return NULL;
}

const char *chat_read_name(const struct json *object, const char *key, struct err *err)
{
    const char *name = json_str(object, key, NULL);
    if (!str_empty(name))
        return name;
    err_set(err, ERR_INVALID_REQUEST, "\"%s\" must be a string that is not empty", key);
    return NULL;
}

int chat_add_result(struct task *task, const char *call_id, const struct json *object,
                    const char *key, struct err *err)
{
    struct buf text = {0};
    buf_add_str(&text, json_bool(object, "is_error", false) ? "Error:" : "");
    int rc = content_read(object, key, &text, err);
    str_assign(&task_add_message(task, "tool", buf_str(&text))->tool_call_id, call_id);
    buf_release(&text);
    return rc;
}

int chat_add_call(struct task *task, const char *id, const char *name, const struct json *arguments,
                  struct err *err)
{
    struct chat_message *message = &task->messages[task->n_messages - 1];
    if (message->n_calls == TASK_MAX_CALLS)
        return fail_invalid(err, "one turn may have at most %d tool calls", TASK_MAX_CALLS);
    struct buf text = {0};
    if (json_type(arguments) == JSON_STRING)
        buf_add_str(&text, json_as_str(arguments, ""));
    else if (arguments)
        json_print(&text, arguments);
    chat_message_add_call(message, id, name, text.len ? buf_str(&text) : "{}");
    buf_release(&text);
    return 0;
}

/* Some clients repeat a streamed call's fragments, which have no name, beside the call. */
static int read_call(const struct json *call, struct task *task, struct err *err)
{
    const struct json *function = json_get(call, "function");
    const char *name = json_str(function, "name", NULL);
    if (str_empty(name))
        return 0;
    return chat_add_call(task, json_str(call, "id", NULL), name, json_get(function, "arguments"),
                         err);
}

static int read_turn(const struct json *message, struct task *task, struct err *err)
{
    static const char *const keys[] = {"thinking", "reasoning", "reasoning_content"};
    struct chat_message *turn = &task->messages[task->n_messages - 1];
    if (str_eq(turn->role, "tool"))
        str_assign(&turn->tool_call_id, json_str(message, "tool_call_id", NULL));
    if (!str_eq(turn->role, "assistant"))
        return 0;
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (*json_str(message, keys[i], ""))
            str_assign(&turn->reasoning, json_str(message, keys[i], ""));
    }
    const struct json *older = json_get(message, "function_call");
    if (*json_str(older, "name", "") && chat_add_call(task, NULL, json_str(older, "name", ""),
                                                      json_get(older, "arguments"), err) < 0)
        return -1;
    task->continues = !json_next(message) && json_bool(message, "prefix", false);
    return chat_read_each(message, "tool_calls", TASK_MAX_CALLS, read_call, task, err);
}

static int read_message(const struct json *message, struct task *task, struct err *err)
{
    const char *role = chat_read_role(message, err);
    struct buf content = {0};
    int rc = role ? content_read(message, "content", &content, err) : -1;
    if (json_first(json_get(message, "images")))
        content_add_omission(&content, "image");
    if (rc == 0)
        task_add_message(task, role, buf_str(&content));
    buf_release(&content);
    return rc < 0 ? -1 : read_turn(message, task, err);
}

/* A person who has just attached an image is better told than answered blindly. Once the chat has
 * moved on, or where an agent drives it, a refusal would only repeat for ever. */
static int refuse_fresh_media(const struct json *body, const struct task *task, struct err *err)
{
    const struct json *last = NULL;
    JSON_EACH (message, json_get(body, "messages"))
        last = message;
    if (task->n_tools || !str_eq(json_str(last, "role", NULL), "user"))
        return 0;
    bool has_images = json_first(json_get(last, "images"));
    if (!has_images && !content_has_media(json_get(last, "content")))
        return 0;
    return fail_invalid(err,
                        "messages[%zu]: \"%s\" has a part that is not text; Kennel reads no "
                        "images, audio or files, so send the text alone",
                        task->n_messages - 1, has_images ? "images" : "content");
}

int chat_add_tool(struct task *task, const char *name, const struct json *definition,
                  const char *schema_key, struct err *err)
{
    const char *description = NULL;
    const struct json *schema = NULL;
    if (json_read_str(definition, "description", &description, err) < 0 ||
        json_read_typed(definition, schema_key, JSON_OBJECT, &schema, err) < 0)
        return -1;
    if (task->n_tools == TASK_MAX_TOOLS)
        return fail_invalid(err, "a request may offer at most %d tools", TASK_MAX_TOOLS);
    task_add_tool(task, name, description, schema);
    return 0;
}

/* Tools of other types run on their vendor's servers. */
static int read_tool(const struct json *tool, struct task *task, struct err *err)
{
    const char *type = json_str(tool, "type", "");
    if (str_eq(type, "custom"))
        return fail_invalid(err, "a custom tool needs /v1/responses" REMEDY
                                 "offer it here as a function");
    if (*type && !str_eq(type, "function"))
        return 0;
    const struct json *function = json_get(tool, "function") ? json_get(tool, "function") : tool;
    const char *name = chat_read_name(function, "name", err);
    return name ? chat_add_tool(task, name, function, "parameters", err) : -1;
}

/* OpenAI's chat nests under "function" what its Responses write flat. */
static const char *referred_tool(const struct json *reference)
{
    return json_str(json_get(reference, "function"), "name", json_str(reference, "name", NULL));
}

static bool is_listed(const struct json *references, const char *name)
{
    JSON_EACH (reference, references) {
        if (str_eq(referred_tool(reference), name))
            return true;
    }
    return false;
}

static void keep_tools(struct task *task, const struct json *references)
{
    size_t kept = 0;
    for (size_t i = 0; i < task->n_tools; i++) {
        struct tool tool = task->tools[i];
        if (is_listed(references, tool.name)) {
            task->tools[kept++] = tool;
            continue;
        }
        free(tool.name);
        free(tool.description);
        free(tool.parameters);
    }
    task->n_tools = kept;
}

static int set_tool_mode(const char *mode, struct task *task, struct err *err)
{
    static const char *const said[] = {"", "auto", "none", "required", "any"};
    static const enum tool_choice meant[] = {TOOL_CHOICE_AUTO, TOOL_CHOICE_AUTO, TOOL_CHOICE_NONE,
                                             TOOL_CHOICE_REQUIRED, TOOL_CHOICE_REQUIRED};
    int at = str_index(said, ARRAY_LEN(said), mode);
    if (at < 0)
        return fail_invalid(err, "\"tool_choice\" must be auto, none or required, or name one of "
                                 "the request's own tools; Kennel runs no hosted tools");
    task->tool_choice = meant[at];
    if (task->tool_choice == TOOL_CHOICE_REQUIRED && !task->n_tools)
        return fail_invalid(err,
                            "\"tool_choice\" demands a call, but \"tools\" offers no function");
    return 0;
}

static int choose_tool(const char *name, struct task *task, struct err *err)
{
    if (!task_find_tool(task, name))
        return fail_invalid(err,
                            "\"tool_choice\" names %.100s, which is not a function in \"tools\"; "
                            "Kennel runs no hosted tools",
                            name);
    task->tool_choice = TOOL_CHOICE_NAMED;
    str_assign(&task->chosen_tool, name);
    return 0;
}

static int allow_tools(const struct json *choice, struct task *task, struct err *err)
{
    const struct json *nested = json_get(choice, "allowed_tools");
    const struct json *allowed = nested ? nested : choice;
    if (json_count(json_get(allowed, "tools")) > TASK_MAX_TOOLS)
        return fail_invalid(err, "\"tool_choice\" may allow at most %d tools", TASK_MAX_TOOLS);
    keep_tools(task, json_get(allowed, "tools"));
    return set_tool_mode(json_str(allowed, "mode", "auto"), task, err);
}

int chat_read_tool_choice(const struct json *body, struct task *task, struct err *err)
{
    const struct json *choice = json_get(body, "tool_choice");
    bool parallel = true;
    if (json_read_bool(body, "parallel_tool_calls", &parallel, err) < 0 ||
        json_read_bool(choice, "disable_parallel_tool_use", &task->single_call, err) < 0)
        return -1;
    task->single_call |= !parallel;
    if (referred_tool(choice))
        return choose_tool(referred_tool(choice), task, err);
    const char *mode = json_str(choice, "type", json_as_str(choice, NULL));
    if (str_eq(mode, "allowed_tools"))
        return allow_tools(choice, task, err);
    bool is_blank = !mode && !json_first(choice) && !json_as_bool(choice, false);
    return is_blank ? 0 : set_tool_mode(mode ? mode : "?", task, err);
}

int chat_read_format(const struct json *object, const char *key, struct task *task, struct err *err)
{
    const struct json *format = json_get(object, key), *nested = json_get(format, "json_schema");
    const char *type = json_str(format, "type", NULL);
    const struct json *schema = json_get(nested ? nested : format, "schema");
    if (!format || str_eq(type, "text"))
        return 0;
    if (!str_eq(type, "json_object") && !str_eq(type, "json_schema"))
        return fail_invalid(err, "\"%s\" must have a \"type\" of text, json_object or json_schema",
                            key);
    if (json_type(schema) == JSON_OBJECT)
        task_set_response_schema(task, schema);
    else if (!schema && str_eq(type, "json_object"))
        task->response_format = RESPONSE_JSON;
    else
        return fail_invalid(err, "\"%s\" needs a \"schema\" that is a JSON Schema object", key);
    return 0;
}

int chat_read_schema(const struct json *object, const char *key, struct task *task, struct err *err)
{
    const struct json *schema = json_get(object, key);
    const char *word = json_as_str(schema, NULL);
    if (json_type(schema) == JSON_OBJECT && json_first(schema))
        task_set_response_schema(task, schema);
    else if (json_type(schema) == JSON_OBJECT || str_eq(word, "json"))
        task->response_format = RESPONSE_JSON;
    else if (schema && !str_eq(word, "") && json_as_bool(schema, true))
        return fail_invalid(err, "\"%s\" must be \"json\" or a JSON Schema object", key);
    return 0;
}

int chat_read_effort(const struct json *object, const char *key, struct task *task, struct err *err)
{
    const struct json *value = json_get(object, key);
    const char *effort = json_as_str(value, NULL);
    if (!value || str_eq(effort, ""))
        return 0;
    if (!effort && json_type(value) != JSON_BOOL)
        return fail_invalid(err, "\"%s\" must be true, false or an effort such as \"high\"", key);
    bool off = str_eq(effort, "none") || str_eq(effort, "minimal") || !json_as_bool(value, true);
    task->reasoning = off ? REASONING_OFF : REASONING_ON;
    return 0;
}

int chat_read_thinking(const struct json *body, struct task *task, struct err *err)
{
    const struct json *thinking = json_get(body, "thinking");
    const char *type = NULL;
    if (json_read_str(thinking, "type", &type, err) < 0)
        return fail_within(err, "\"thinking\"");
    if (type)
        task->reasoning = str_eq(type, "disabled")  ? REASONING_OFF
                          : str_eq(type, "enabled") ? REASONING_ON
                                                    : REASONING_DEFAULT;
    return 0;
}

static int read_reasoning(const struct json *body, struct task *task, struct err *err)
{
    const struct json *keywords = json_get(body, "chat_template_kwargs");
    if (chat_read_thinking(body, task, err) < 0 ||
        chat_read_effort(json_get(body, "reasoning"), "effort", task, err) < 0 ||
        chat_read_effort(body, "reasoning_effort", task, err) < 0 ||
        chat_read_effort(body, "think", task, err) < 0 ||
        chat_read_effort(body, "enable_thinking", task, err) < 0)
        return -1;
    static const char *const switches[] = {"enable_thinking", "thinking", "reasoning_effort"};
    JSON_EACH (keyword, json_type(keywords) == JSON_OBJECT ? keywords : NULL) {
        if (str_index(switches, ARRAY_LEN(switches), json_key(keyword)) < 0)
            return fail_invalid(err,
                                "\"chat_template_kwargs\" takes only switches for reasoning" REMEDY
                                "leave out \"%.60s\"",
                                json_key(keyword));
        if (chat_read_effort(keywords, json_key(keyword), task, err) < 0)
            return -1;
    }
    return 0;
}

int chat_read(const struct json *body, struct task *task, struct err *err)
{
    if (chat_read_messages(body, read_message, task, err) < 0 ||
        chat_read_each(body, "tools", TASK_MAX_TOOLS, read_tool, task, err) < 0 ||
        refuse_fresh_media(body, task, err) < 0 || chat_read_tool_choice(body, task, err) < 0 ||
        json_read_bool(body, "continue_final_message", &task->continues, err) < 0)
        return -1;
    if (!task->continues && !json_bool(body, "add_generation_prompt", true))
        return fail_invalid(
            err, "\"add_generation_prompt\" can be false only with \"continue_final_message\"");
    return read_reasoning(body, task, err);
}
