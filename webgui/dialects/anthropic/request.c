/* From a Messages request to a task. One of its messages holds what the task has as several. */
#include "webgui/dialects/anthropic/anthropic.h"
#include "webgui/dialects/chat.h"
#include "webgui/dialects/content.h"
#include "webgui/dialects/dialects.h"
#include "webgui/dialects/exchange.h"

/* Claude Code's first system block. It differs with each request, and would defeat the cache. */
#define BILLING_HEADER "x-anthropic-billing-header"

static int read_system(const struct json *body, struct buf *out, struct err *err)
{
    const struct json *system = json_get(body, "system");
    const char *text = json_as_str(system, "");
    if (str_starts_with(text, BILLING_HEADER)) {
        text += strcspn(text, "\n");
        buf_add_str(out, text + strspn(text, "\n"));
        return 0;
    }
    if (json_type(system) != JSON_ARRAY)
        return content_read(body, "system", out, err);
    JSON_EACH (block, system) {
        if (!str_starts_with(json_str(block, "text", ""), BILLING_HEADER) &&
            content_add_block(out, block, err) < 0)
            return fail_within(err, "\"system\"");
    }
    return 0;
}

static int read_result(const struct json *block, struct task *task, struct err *err)
{
    if (task->n_messages >= TASK_MAX_MESSAGES)
        return fail_invalid(err, "a request may have at most %d messages and tool results",
                            TASK_MAX_MESSAGES);
    return chat_add_result(task, json_str(block, "tool_use_id", NULL), block, "content", err);
}

static int read_use(const struct json *block, struct task *task, struct err *err)
{
    const char *name = chat_read_name(block, "name", err);
    if (!name)
        return -1;
    return chat_add_call(task, json_str(block, "id", NULL), name, json_get(block, "input"), err);
}

/* The text and reasoning of one message, while its blocks are read. */
struct turn {
    bool is_assistant;
    struct buf text, reasoning;
};

static int read_block(const struct json *block, struct turn *turn, struct task *task,
                      struct err *err)
{
    const char *type = json_str(block, "type", "");
    bool is_use = str_eq(type, "tool_use"), is_result = str_eq(type, "tool_result");
    if ((is_use || is_result) && is_use != turn->is_assistant)
        return fail_invalid(err, "a %s block belongs in a message of the %s", type,
                            is_use ? "assistant" : "user");
    if (is_use)
        return read_use(block, task, err);
    if (is_result)
        return read_result(block, task, err);
    if (str_eq(type, "thinking")) {
        content_add_line(&turn->reasoning, json_str(block, "thinking", ""));
        return 0;
    }
    /* Redacted thinking and hosted tools' traces, from a session that began on another server. */
    if (turn->is_assistant && *type && !str_eq(type, "text"))
        return 0;
    return content_add_block(&turn->text, block, err);
}

static int read_blocks(const struct json *message, struct turn *turn, struct task *task,
                       struct err *err)
{
    const struct json *content = json_get(message, "content");
    if (json_type(content) != JSON_ARRAY)
        return content_read(message, "content", &turn->text, err);
    JSON_EACH (block, content) {
        if (read_block(block, turn, task, err) < 0)
            return fail_within(err, "\"content\"");
    }
    return 0;
}

/* Tool results come before the text beside them, since they must follow their calls. */
static int read_message(const struct json *message, struct task *task, struct err *err)
{
    const char *role = chat_read_role(message, err);
    if (!role)
        return -1;
    struct turn turn = {.is_assistant = str_eq(role, "assistant")};
    size_t n_before = task->n_messages;
    if (turn.is_assistant)
        task_add_message(task, role, "");
    int rc = read_blocks(message, &turn, task, err);
    if (turn.is_assistant) {
        str_assign(&task->messages[n_before].content, buf_str(&turn.text));
        str_assign(&task->messages[n_before].reasoning,
                   turn.reasoning.len ? turn.reasoning.data : NULL);
    } else if (turn.text.len || (str_eq(role, "user") && task->n_messages == n_before)) {
        task_add_message(task, role, buf_str(&turn.text));
    }
    buf_release(&turn.text);
    buf_release(&turn.reasoning);
    return rc;
}

/* A tool of another type is hosted, or has a schema that only Anthropic's models know. */
static int read_tool(const struct json *tool, struct task *task, struct err *err)
{
    static const char *const run_by_client[] = {"bash_", "text_editor_", "computer_", "memory_"};
    const char *type = json_str(tool, "type", "custom");
    bool lacks_schema = !str_eq(type, "custom") && !json_get(tool, "input_schema");
    for (size_t i = 0; lacks_schema && i < ARRAY_LEN(run_by_client); i++)
        if (str_starts_with(type, run_by_client[i]))
            return fail_invalid(err,
                                "only Anthropic's models know the tool %.60s" REMEDY
                                "give it an \"input_schema\"",
                                type);
    if (lacks_schema)
        return 0;
    const char *name = chat_read_name(tool, "name", err);
    return name ? chat_add_tool(task, name, tool, "input_schema", err) : -1;
}

int anthropic_read_prompt(const struct json *body, struct task *task, struct err *err)
{
    struct buf system = {0};
    int rc = read_system(body, &system, err);
    if (system.len)
        task_add_message(task, "system", buf_str(&system));
    buf_release(&system);
    task->reasoning = REASONING_OFF;
    if (rc < 0 || chat_read_messages(body, read_message, task, err) < 0 ||
        chat_read_each(body, "tools", TASK_MAX_TOOLS, read_tool, task, err) < 0 ||
        chat_read_tool_choice(body, task, err) < 0 || chat_read_thinking(body, task, err) < 0 ||
        chat_read_format(body, "output_format", task, err) < 0)
        return -1;
    task->continues = json_bool(body, "continue_final_message", task_ends_with_assistant(task));
    return chat_read_format(json_get(body, "output_config"), "format", task, err);
}

/* Claude Code recovers from a prompt that is too long only if that is a 400, and a worker that is
 * busy with another agent's prompt may take seconds to say so. */
#define HEADERS_WAIT_MS 10000

static int read_request(const struct json *body, struct task_list *list, struct err *err)
{
    struct task *task = task_list_add(list, TASK_CHAT);
    if (anthropic_read_prompt(body, task, err) < 0 || body_read_settings(body, task, err) < 0)
        return -1;
    /* A client that asked for no thinking takes the first block for the text. */
    list->hides_reasoning = task->reasoning == REASONING_OFF;
    return 0;
}

static int read_count(const struct json *body, struct task_list *list, struct err *err)
{
    return anthropic_read_prompt(body, task_list_add(list, TASK_TEMPLATE), err);
}

static struct json *count_reply(const struct answer *answer)
{
    return json_wrap("input_tokens", json_new_int(answer->usage.prompt_tokens));
}

static const struct translation messages = {
    .api = API_MESSAGES,
    .id_prefix = "msg_",
    .call_prefix = "toolu_",
    .id_header = "Request-Id",
    .read = read_request,
    .whole = anthropic_message,
    .framing = FRAMING_NAMED_EVENTS,
    .events = &anthropic_events,
    .headers_wait_ms = HEADERS_WAIT_MS,
};

static const struct translation count = {
    .api = API_MESSAGES, .id_header = "Request-Id", .read = read_count, .whole = count_reply};

static void refuse_other(struct http_call *call)
{
    http_fail_as(call, ERR_NOT_FOUND,
                 "there is no route %.200s; Kennel serves POST /v1/messages and "
                 "/v1/messages/count_tokens, and no batches",
                 http_path(call));
}

const struct route anthropic_routes[] = {
    EXCHANGE_ROUTE("/v1/messages", messages, anthropic_error, "chat"),
    EXCHANGE_ROUTE("/v1/messages/count_tokens", count, anthropic_error, NULL),
    {"GET", "/v1/messages/{other...}", ACCESS_EDITOR, refuse_other, anthropic_error, NULL},
    {"POST", "/v1/messages/{other...}", ACCESS_EDITOR, refuse_other, anthropic_error, NULL},
    {0},
};
