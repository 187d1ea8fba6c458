#include "lib/worker/task.h"

struct task task_new(enum task_kind kind)
{
    return (struct task){
        .kind = kind,
        .sampling = {.temperature = 1, .top_p = 1, .repeat_penalty = 1, .seed = -1},
        .n_choices = 1,
        .max_tokens = -1,
        .n_logprobs = -1,
    };
}

void task_add_stop(struct task *task, const char *stop)
{
    *ARRAY_PUSH(task->stops, task->n_stops) = xstrdup(stop);
}

void task_add_text(struct task *task, const char *text)
{
    ARRAY_PUSH(task->inputs, task->n_inputs)->text = xstrdup(text);
}

struct chat_message *task_add_message(struct task *task, const char *role, const char *content)
{
    struct chat_message *message = ARRAY_PUSH(task->messages, task->n_messages);
    *message = (struct chat_message){.role = xstrdup(role), .content = xstrdup(content)};
    return message;
}

void chat_message_add_call(struct chat_message *message, const char *id, const char *name,
                           const char *arguments)
{
    *ARRAY_PUSH(message->calls, message->n_calls) = (struct tool_call){
        xstrdup(id), xstrdup(name ? name : ""), xstrdup(str_empty(arguments) ? "{}" : arguments)};
}

static char *printed(const struct json *value)
{
    if (!value)
        return NULL;
    struct buf text = {0};
    json_print(&text, value);
    return buf_detach(&text);
}

void task_add_tool(struct task *task, const char *name, const char *description,
                   const struct json *parameters)
{
    *ARRAY_PUSH(task->tools, task->n_tools) =
        (struct tool){xstrdup(name ? name : ""), xstrdup(description), printed(parameters)};
}

void task_set_response_schema(struct task *task, const struct json *schema)
{
    task->response_format = RESPONSE_SCHEMA;
    free(task->response_schema);
    task->response_schema = printed(schema);
}

void sampling_apply_defaults(struct sampling *sampling, const struct sampling *defaults)
{
    int taken = sampling->unset & ~defaults->unset;
#define TAKE(setting, member) sampling->member = (taken & (setting) ? defaults : sampling)->member
    TAKE(SAMPLING_TEMPERATURE, temperature);
    TAKE(SAMPLING_TOP_P, top_p);
    TAKE(SAMPLING_MIN_P, min_p);
    TAKE(SAMPLING_TOP_K, top_k);
    TAKE(SAMPLING_REPEAT_PENALTY, repeat_penalty);
    TAKE(SAMPLING_PRESENCE_PENALTY, presence_penalty);
    TAKE(SAMPLING_FREQUENCY_PENALTY, frequency_penalty);
#undef TAKE
    sampling->unset &= ~taken;
}

bool task_ends_with_assistant(const struct task *task)
{
    const struct chat_message *last =
        task->n_messages ? &task->messages[task->n_messages - 1] : NULL;
    return last && str_eq(last->role, "assistant") && last->n_calls == 0;
}

bool task_may_call(const struct task *task)
{
    return task->kind == TASK_CHAT && task->n_tools > 0 && task->tool_choice != TOOL_CHOICE_NONE;
}

const struct tool *task_find_tool(const struct task *task, const char *name)
{
    for (size_t i = 0; i < task->n_tools; i++)
        if (str_eq(task->tools[i].name, name))
            return &task->tools[i];
    return NULL;
}

void task_add_snippet(struct task *task, const char *path, const char *text)
{
    *ARRAY_PUSH(task->fill.snippets, task->fill.n_snippets) =
        (struct snippet){xstrdup(path), xstrdup(text)};
}

static struct task_input input_copy(const struct task_input *input)
{
    struct task_input copy = {.text = xstrdup(input->text)};
    for (size_t i = 0; i < input->n_tokens; i++)
        *ARRAY_PUSH(copy.tokens, copy.n_tokens) = input->tokens[i];
    return copy;
}

static void copy_message(struct task *task, const struct chat_message *message)
{
    struct chat_message *copy = task_add_message(task, message->role, message->content);
    copy->reasoning = xstrdup(message->reasoning);
    copy->tool_call_id = xstrdup(message->tool_call_id);
    for (size_t i = 0; i < message->n_calls; i++)
        chat_message_add_call(copy, message->calls[i].id, message->calls[i].name,
                              message->calls[i].arguments);
}

static void copy_chat(struct task *copy, const struct task *task)
{
    copy->chosen_tool = xstrdup(task->chosen_tool);
    copy->response_schema = xstrdup(task->response_schema);
    copy->messages = NULL, copy->tools = NULL;
    copy->n_messages = copy->n_tools = 0;
    for (size_t i = 0; i < task->n_messages; i++)
        copy_message(copy, &task->messages[i]);
    for (size_t i = 0; i < task->n_tools; i++) {
        const struct tool *tool = &task->tools[i];
        *ARRAY_PUSH(copy->tools, copy->n_tools) = (struct tool){
            xstrdup(tool->name), xstrdup(tool->description), xstrdup(tool->parameters)};
    }
}

struct task task_copy(const struct task *task)
{
    const struct fill *fill = &task->fill;
    struct task copy = *task;
    copy.user = xstrdup(task->user);
    copy.adapter = xstrdup(task->adapter);
    copy.adapter_digest = xstrdup(task->adapter_digest);
    copy.query = xstrdup(task->query);
    copy.reference = xstrdup(task->reference);
    copy.fill = (struct fill){
        .prefix = xstrdup(fill->prefix),
        .typed = xstrdup(fill->typed),
        .suffix = xstrdup(fill->suffix),
        .closers = xstrdup(fill->closers),
        .path = xstrdup(fill->path),
        .repository = xstrdup(fill->repository),
        .language = xstrdup(fill->language),
        .min_indent = fill->min_indent,
        .soft_limit_ms = fill->soft_limit_ms,
    };
    copy_chat(&copy, task);
    copy.inputs = NULL, copy.stops = NULL, copy.sampling.biases = NULL;
    copy.n_inputs = copy.n_stops = copy.sampling.n_biases = 0;
    for (size_t i = 0; i < fill->n_snippets; i++)
        task_add_snippet(&copy, fill->snippets[i].path, fill->snippets[i].text);
    for (size_t i = 0; i < task->n_inputs; i++)
        *ARRAY_PUSH(copy.inputs, copy.n_inputs) = input_copy(&task->inputs[i]);
    for (size_t i = 0; i < task->n_stops; i++)
        task_add_stop(&copy, task->stops[i]);
    for (size_t i = 0; i < task->sampling.n_biases; i++)
        *ARRAY_PUSH(copy.sampling.biases, copy.sampling.n_biases) = task->sampling.biases[i];
    return copy;
}

static void fill_release(struct fill *fill)
{
    for (size_t i = 0; i < fill->n_snippets; i++) {
        free(fill->snippets[i].path);
        free(fill->snippets[i].text);
    }
    free(fill->snippets);
    free(fill->prefix);
    free(fill->typed);
    free(fill->suffix);
    free(fill->closers);
    free(fill->path);
    free(fill->repository);
    free(fill->language);
}

static void message_release(struct chat_message *message)
{
    for (size_t i = 0; i < message->n_calls; i++) {
        free(message->calls[i].id);
        free(message->calls[i].name);
        free(message->calls[i].arguments);
    }
    free(message->calls);
    free(message->role);
    free(message->content);
    free(message->reasoning);
    free(message->tool_call_id);
}

static void chat_release(struct task *task)
{
    for (size_t i = 0; i < task->n_messages; i++)
        message_release(&task->messages[i]);
    for (size_t i = 0; i < task->n_tools; i++) {
        free(task->tools[i].name);
        free(task->tools[i].description);
        free(task->tools[i].parameters);
    }
    free(task->messages);
    free(task->tools);
    free(task->chosen_tool);
    free(task->response_schema);
}

void task_release(struct task *task)
{
    for (size_t i = 0; i < task->n_inputs; i++) {
        free(task->inputs[i].text);
        free(task->inputs[i].tokens);
    }
    for (size_t i = 0; i < task->n_stops; i++)
        free(task->stops[i]);
    fill_release(&task->fill);
    chat_release(task);
    free(task->inputs);
    free(task->stops);
    free(task->sampling.biases);
    free(task->user);
    free(task->adapter);
    free(task->adapter_digest);
    free(task->reference);
    free(task->query);
    *task = (struct task){0};
}

static size_t length(const char *text)
{
    return text ? strlen(text) : 0;
}

static int check_limits(const struct task *task, struct err *err)
{
    size_t longest_stop = 0, longest_name = 0, tool_bytes = 0, most_calls = 0;
    for (size_t i = 0; i < task->n_stops; i++)
        longest_stop = MAX(longest_stop, strlen(task->stops[i]));
    for (size_t i = 0; i < task->n_tools; i++) {
        longest_name = MAX(longest_name, length(task->tools[i].name));
        tool_bytes += length(task->tools[i].description) + length(task->tools[i].parameters);
    }
    for (size_t i = 0; i < task->n_messages; i++)
        most_calls = MAX(most_calls, task->messages[i].n_calls);
    const struct {
        size_t count, limit;
        const char *what;
    } limits[] = {
        {(size_t)task->n_choices, TASK_MAX_CHOICES, "choices"},
        {task->n_stops, TASK_MAX_STOPS, "stop strings"},
        {longest_stop, TASK_MAX_STOP_BYTES, "bytes in one stop string"},
        {task->n_inputs, TASK_MAX_INPUTS, "inputs"},
        {task->n_messages, TASK_MAX_MESSAGES, "messages"},
        {task->fill.n_snippets, TASK_MAX_SNIPPETS, "snippets"},
        {(size_t)MAX(task->n_logprobs, 0), TASK_MAX_LOGPROBS, "log-probabilities a token"},
        {task->sampling.n_biases, TASK_MAX_BIASES, "token biases"},
        {task->n_tools, TASK_MAX_TOOLS, "tools"},
        {longest_name, TASK_MAX_TOOL_NAME_BYTES, "bytes in one tool's name"},
        {tool_bytes, TASK_MAX_TOOL_BYTES, "bytes of tool descriptions and schemas"},
        {most_calls, TASK_MAX_CALLS, "tool calls in one message"},
        {length(task->response_schema), TASK_MAX_SCHEMA_BYTES, "bytes in the response's schema"},
    };
    for (size_t i = 0; i < ARRAY_LEN(limits); i++)
        if (limits[i].count > limits[i].limit)
            return fail_invalid(err,
                                "the request has %zu %s, and the limit is %zu" REMEDY "send fewer",
                                limits[i].count, limits[i].what, limits[i].limit);
    return 0;
}

/* Every chat format writes a name between quotes or angle brackets, on one line. */
static bool is_tool_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if ((unsigned char)*at < ' ' || strchr("\"\\<>", *at))
            return false;
    return *name;
}

static int check_tools(const struct task *task, struct err *err)
{
    for (size_t i = 0; i < task->n_tools; i++)
        if (!is_tool_name(task->tools[i].name))
            return fail_invalid(err,
                                "the name of tool %zu is empty, or holds a control character, a "
                                "quote, a backslash or an angle bracket" REMEDY "rename it",
                                i);
    if (task->tool_choice == TOOL_CHOICE_REQUIRED && task->n_tools == 0)
        return fail_invalid(err, "the request requires a tool call, but offers no tool" REMEDY
                                 "send tools");
    if (task->tool_choice == TOOL_CHOICE_NAMED && !task_find_tool(task, task->chosen_tool))
        return fail_invalid(
            err, "the chosen tool \"%.256s\" is not among the tools" REMEDY "name one that is",
            task->chosen_tool ? task->chosen_tool : "");
    if (task->response_format == RESPONSE_SCHEMA && !task->response_schema)
        return fail_invalid(err, "the response format lacks its schema" REMEDY "send one");
    return 0;
}

static int check_continuing(const struct task *task, struct err *err)
{
    if (!task_ends_with_assistant(task))
        return fail_invalid(err, "\"continue_final_message\" needs a last message of the "
                                 "assistant's, without tool calls");
    if (task->response_format != RESPONSE_TEXT || task->tool_choice == TOOL_CHOICE_REQUIRED ||
        task->tool_choice == TOOL_CHOICE_NAMED)
        return fail_invalid(err,
                            "a last message of the assistant's cannot be continued under a "
                            "response format or a forced tool call" REMEDY "leave one of them out");
    return 0;
}

int task_check(const struct task *task, struct err *err)
{
    bool needs_messages = task->kind == TASK_CHAT || task->kind == TASK_TEMPLATE;
    bool needs_inputs = !needs_messages && task->kind != TASK_FILL;
    if (task->n_choices < 1)
        return fail_invalid(err, "the request asks for no choice" REMEDY "ask for at least one");
    if (needs_messages && task->n_messages == 0)
        return fail_invalid(err, "the request has no messages" REMEDY "send at least one");
    if (needs_inputs && task->n_inputs == 0)
        return fail_invalid(err, "the request has no input" REMEDY "send at least one");
    if (task->continues && check_continuing(task, err) < 0)
        return -1;
    return check_limits(task, err) < 0 ? -1 : check_tools(task, err);
}

bool task_is_exact(const struct task *task)
{
    return task->exact || task->echo || task->n_logprobs >= 0;
}

enum task_priority task_priority(const struct task *task)
{
    if (task->kind == TASK_EMBED || task->background)
        return PRIORITY_EMBEDDING;
    return task->kind == TASK_CHAT ? PRIORITY_CHAT : PRIORITY_COMPLETION;
}

char *task_cache_owner(const struct task *task)
{
    return xasprintf("%s/%s", task->adapter_digest ? task->adapter_digest : "",
                     task->user ? task->user : "");
}
