#include "webgui/dialects/anthropic/anthropic.h"
#include "webgui/dialects/dialects.h"
#include "webgui/dialects/exchange.h"

/* Claude Code recovers from a prompt that is too long only if that is a 400, and a worker that is
 * busy with another agent's prompt may take seconds to say so. */
#define HEADERS_WAIT_MS 10000

static int read_message(const struct json *body, struct order *order, struct err *err)
{
    struct task *task = order_add(order, TASK_CHAT);
    if (anthropic_read_prompt(body, task, err) < 0 || order_read_sampling(body, task, err) < 0 ||
        order_read_stops(body, "stop_sequences", task, err) < 0 ||
        order_read_switches(body, task, err) < 0)
        return -1;
    /* A client that asked for no thinking takes the first block for the text. */
    order->hides_reasoning = task->reasoning == REASONING_OFF;
    return order_choose(order, body, ROLE_CHAT, err);
}

static int read_count(const struct json *body, struct order *order, struct err *err)
{
    if (anthropic_read_prompt(body, order_add(order, TASK_TEMPLATE), err) < 0)
        return -1;
    return order_choose(order, body, ROLE_CHAT, err);
}

static struct json *count_reply(const struct answer *answer)
{
    struct json *reply = json_new_object();
    json_set_int(reply, "input_tokens", answer->usage.prompt_tokens);
    return reply;
}

const struct translation anthropic_translation = {
    .id_prefix = "msg_",
    .call_prefix = "toolu_",
    .id_header = "Request-Id",
    .read = read_message,
    .whole = anthropic_message,
    .framing = FRAMING_NAMED_EVENTS,
    .events = &anthropic_events,
    .headers_wait_ms = HEADERS_WAIT_MS,
};

static void post_messages(struct http_call *call)
{
    exchange_serve(call, &anthropic_translation);
}

static void post_count(struct http_call *call)
{
    static const struct translation count = {
        .id_header = "Request-Id", .read = read_count, .whole = count_reply};
    exchange_serve(call, &count);
}

static void refuse_other(struct http_call *call)
{
    http_fail_as(call, ERR_NOT_FOUND,
                 "there is no route %.200s; Kennel serves POST /v1/messages and "
                 "/v1/messages/count_tokens, and no batches",
                 http_path(call));
}

const struct route anthropic_routes[] = {
    {"POST", "/v1/messages", ACCESS_EDITOR, post_messages, anthropic_error, NULL},
    {"POST", "/v1/messages/count_tokens", ACCESS_EDITOR, post_count, anthropic_error, NULL},
    {"GET", "/v1/messages/{other...}", ACCESS_EDITOR, refuse_other, anthropic_error, NULL},
    {"POST", "/v1/messages/{other...}", ACCESS_EDITOR, refuse_other, anthropic_error, NULL},
    {0},
};
