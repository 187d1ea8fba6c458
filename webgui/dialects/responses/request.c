/* From a Responses request to a task. Its reasoning, message and call items of one turn become one
 * assistant message, as the model wrote them, so that the prompt continues what is cached. */
#include "webgui/dialects/chat.h"
#include "webgui/dialects/content.h"
#include "webgui/dialects/dialects.h"
#include "webgui/dialects/exchange.h"
#include "webgui/dialects/responses/responses.h"

/* A turn may have three items for its one message. */
#define MAX_ITEMS ((size_t)4 * TASK_MAX_MESSAGES)
/* Joining costs a copy of what came before, so a flood of items is left as messages. */
#define MAX_JOINED_BYTES ((size_t)128 * KIB)

static struct chat_message *last_if(struct task *task, const char *role)
{
    struct chat_message *last = task->n_messages ? &task->messages[task->n_messages - 1] : NULL;
    return last && str_eq(last->role, role) ? last : NULL;
}

static struct chat_message *open_turn(struct task *task)
{
    struct chat_message *last = last_if(task, "assistant");
    return last ? last : task_add_message(task, "assistant", "");
}

/* Many chat formats take only one system message, and Codex begins with two. */
static void add_text(struct task *task, const char *role, const char *text)
{
    struct chat_message *last = last_if(task, role);
    if (!last || str_eq(role, "user") || str_eq(role, "tool") ||
        strlen(last->content) > MAX_JOINED_BYTES) {
        task_add_message(task, role, text);
        return;
    }
    char *joined = xasprintf("%s%s%s", last->content, *last->content ? "\n\n" : "", text);
    free(last->content);
    last->content = joined;
}

static int read_message(const struct json *item, struct task *task, struct err *err)
{
    const char *role = chat_read_role(item, err);
    struct buf text = {0};
    int rc = role ? content_read(item, "content", &text, err) : -1;
    if (rc == 0)
        add_text(task, role, buf_str(&text));
    buf_release(&text);
    return rc;
}

/* What another of Codex's agents says to this one, such as its task. */
static int read_agent_message(const struct json *item, struct task *task, struct err *err)
{
    struct buf text = {0};
    int rc = content_read(item, "content", &text, err);
    task_add_message(task, "user", buf_str(&text));
    buf_release(&text);
    return rc;
}

/* Reasoning that another server encrypted has no text, and adds nothing. */
static int read_reasoning(const struct json *item, struct task *task, struct err *err)
{
    struct buf text = {0};
    int rc = content_read(item, json_first(json_get(item, "content")) ? "content" : "summary",
                          &text, err);
    if (text.len)
        str_assign(&task_add_message(task, "assistant", "")->reasoning, buf_str(&text));
    buf_release(&text);
    return rc;
}

static int add_call(const struct json *item, const struct json *arguments, struct task *task,
                    struct err *err)
{
    const char *name = chat_read_name(item, "name", err);
    if (!name)
        return -1;
    char *flat = responses_flat_name(json_str(item, "namespace", NULL), name);
    open_turn(task);
    int rc = chat_add_call(task, json_str(item, "call_id", NULL), flat, arguments, err);
    free(flat);
    return rc;
}

static int read_function_call(const struct json *item, struct task *task, struct err *err)
{
    return add_call(item, json_get(item, "arguments"), task, err);
}

static int read_custom_call(const struct json *item, struct task *task, struct err *err)
{
    struct json *arguments = json_new_object();
    json_set_str(arguments, RESPONSES_CUSTOM_KEY, json_str(item, "input", ""));
    int rc = add_call(item, arguments, task, err);
    json_free(arguments);
    return rc;
}

static int read_output(const struct json *item, struct task *task, struct err *err)
{
    return chat_add_result(task, json_str(item, "call_id", NULL), item, "output", err);
}

static int refuse_reference(const struct json *item, struct task *task, struct err *err)
{
    (void)item, (void)task;
    return fail_invalid(err, "an item_reference is not supported: Kennel stores no responses" REMEDY
                             "send "
                             "the item itself, as clients do with \"store\": false");
}

/* Hosted tools' traces, from a session that began on another server, add nothing. Nor does an item
 * that holds no text. */
static int read_unknown(const struct json *item, const char *type, struct err *err)
{
    static const char *const keys[] = {"content", "encrypted_content", "output", "text"};
    bool is_trace = strstr(type, "_call") || str_starts_with(type, "mcp_");
    for (size_t i = 0; !is_trace && i < ARRAY_LEN(keys); i++)
        if (json_get(item, keys[i]))
            return fail_invalid(err,
                                "Kennel cannot read an item of the type %.60s" REMEDY
                                "send its text as a "
                                "message, or start a new session",
                                type);
    return 0;
}

static int read_item(const struct json *item, struct task *task, struct err *err)
{
    static const struct {
        const char *type;
        chat_entry_fn *read;
    } readers[] = {
        {"message", read_message},
        {"agent_message", read_agent_message},
        {"reasoning", read_reasoning},
        {"function_call", read_function_call},
        {"custom_tool_call", read_custom_call},
        {"function_call_output", read_output},
        {"custom_tool_call_output", read_output},
        {"item_reference", refuse_reference},
    };
    const char *type = json_str(item, "type", "message");
    for (size_t i = 0; i < ARRAY_LEN(readers); i++) {
        if (str_eq(type, readers[i].type))
            return readers[i].read(item, task, err);
    }
    return responses_item_has_tools(item) ? responses_read_tools(item, task, err)
                                          : read_unknown(item, type, err);
}

static int read_input(const struct json *body, struct task *task, struct err *err)
{
    const struct json *input = json_get(body, "input");
    if (json_type(input) == JSON_STRING)
        task_add_message(task, "user", json_as_str(input, ""));
    else if (json_type(input) == JSON_ARRAY &&
             chat_read_each(body, "input", MAX_ITEMS, read_item, task, err) < 0)
        return -1;
    if (!task->n_messages || (json_type(input) != JSON_STRING && json_type(input) != JSON_ARRAY))
        return fail_invalid(err, "\"input\" must be a string, or a list of items with a message");
    return 0;
}

int responses_read_prompt(const struct json *body, struct task *task, struct err *err)
{
    const char *instructions = "";
    if (json_read_str(body, "instructions", &instructions, err) < 0)
        return -1;
    if (*instructions)
        task_add_message(task, "system", instructions);
    if (responses_read_tools(body, task, err) < 0 || read_input(body, task, err) < 0 ||
        responses_read_tool_choice(body, task, err) < 0 ||
        chat_read_effort(json_get(body, "reasoning"), "effort", task, err) < 0)
        return -1;
    return chat_read_format(json_get(body, "text"), "format", task, err);
}

static int read_response(const struct json *body, struct task_list *list, struct err *err)
{
    struct task *task = task_list_add(list, TASK_CHAT);
    return responses_read_prompt(body, task, err) < 0 ? -1 : body_read_settings(body, task, err);
}

static int read_count(const struct json *body, struct task_list *list, struct err *err)
{
    return responses_read_prompt(body, task_list_add(list, TASK_TEMPLATE), err);
}

static struct json *count_reply(const struct answer *answer)
{
    struct json *reply = json_new_object();
    json_set_str(reply, "object", "response.input_tokens");
    json_set_int(reply, "input_tokens", answer->usage.prompt_tokens);
    return reply;
}

static const struct translation responses = {
    .api = API_RESPONSES,
    .id_prefix = "resp_",
    .read = read_response,
    .whole = responses_whole,
    .framing = FRAMING_NAMED_EVENTS,
    .events = &responses_events,
};

static const struct translation count = {
    .api = API_RESPONSES, .read = read_count, .whole = count_reply};

static void refuse_stored(struct http_call *call)
{
    http_fail_as(call, ERR_NOT_FOUND,
                 "Kennel stores no responses, so none can be fetched, cancelled or compacted; keep "
                 "each one's output, and send it in the next \"input\"");
}

const struct route responses_routes[] = {
    EXCHANGE_ROUTE("/v1/responses", responses, NULL, "chat"),
    EXCHANGE_ROUTE("/v1/responses/input_tokens", count, NULL, NULL),
    {"GET", "/v1/responses/{other...}", ACCESS_EDITOR, refuse_stored, NULL, NULL},
    {"POST", "/v1/responses/{other...}", ACCESS_EDITOR, refuse_stored, NULL, NULL},
    {0},
};
