#include <limits.h>

#include "webgui/dialects/dialects.h"
#include "webgui/dialects/exchange.h"
#include "webgui/dialects/responses/responses.h"

static int read_response(const struct json *body, struct order *order, struct err *err)
{
    struct task *task = order_add(order, TASK_CHAT);
    if (responses_read_prompt(body, task, err) < 0 || order_read_sampling(body, task, err) < 0 ||
        json_read_int(body, "max_output_tokens", 0, INT_MAX, &task->max_tokens, err) < 0 ||
        order_read_switches(body, task, err) < 0)
        return -1;
    return order_choose(order, body, ROLE_CHAT, err);
}

static int read_count(const struct json *body, struct order *order, struct err *err)
{
    if (responses_read_prompt(body, order_add(order, TASK_TEMPLATE), err) < 0)
        return -1;
    return order_choose(order, body, ROLE_CHAT, err);
}

static struct json *count_reply(const struct answer *answer)
{
    struct json *reply = json_new_object();
    json_set_str(reply, "object", "response.input_tokens");
    json_set_int(reply, "input_tokens", answer->usage.prompt_tokens);
    return reply;
}

const struct translation responses_translation = {
    .id_prefix = "resp_",
    .read = read_response,
    .whole = responses_whole,
    .framing = FRAMING_NAMED_EVENTS,
    .events = &responses_events,
};

static void post_responses(struct http_call *call)
{
    exchange_serve(call, &responses_translation);
}

static void post_count(struct http_call *call)
{
    static const struct translation count = {.read = read_count, .whole = count_reply};
    exchange_serve(call, &count);
}

static void refuse_stored(struct http_call *call)
{
    http_fail_as(call, ERR_NOT_FOUND,
                 "Kennel stores no responses, so none can be fetched, cancelled or compacted; keep "
                 "each one's output, and send it in the next \"input\"");
}

const struct route responses_routes[] = {
    {"POST", "/v1/responses", ACCESS_EDITOR, post_responses, NULL, NULL},
    {"POST", "/v1/responses/input_tokens", ACCESS_EDITOR, post_count, NULL, NULL},
    {"GET", "/v1/responses/{other...}", ACCESS_EDITOR, refuse_stored, NULL, NULL},
    {"POST", "/v1/responses/{other...}", ACCESS_EDITOR, refuse_stored, NULL, NULL},
    {0},
};
