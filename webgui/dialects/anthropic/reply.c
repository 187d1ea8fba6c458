/* A message, whole or as events, and errors. */
#include "webgui/dialects/anthropic/anthropic.h"
#include "webgui/http/http.h"

/* Clients drop a thinking block that has no signature. Kennel checks none. */
#define SIGNATURE "unsigned"

static const struct {
    const char *block, *delta, *delta_key;
} spellings[N_PART_KINDS] = {
    [PART_REASONING] = {"thinking", "thinking_delta", "thinking"},
    [PART_TEXT] = {"text", "text_delta", "text"},
    [PART_CALL] = {"tool_use", "input_json_delta", "partial_json"},
};

/* The SDK's types require members that have no meaning here. */
#define SET_NULLS(object, ...) set_nulls((object), (const char *const[]){__VA_ARGS__, NULL})
static void set_nulls(struct json *object, const char *const *keys)
{
    for (; *keys; keys++)
        json_set(object, *keys, NULL);
}

static struct json *empty_block(const struct part *part)
{
    struct json *block = json_new_object();
    json_set_str(block, "type", spellings[part->kind].block);
    if (part->kind == PART_CALL) {
        json_set_str(block, "id", part->id);
        json_set_str(block, "name", part->name);
        json_set_object(block, "input");
        json_set_str(json_set_object(block, "caller"), "type", "direct");
    } else {
        json_set_str(block, spellings[part->kind].delta_key, "");
    }
    if (part->kind == PART_REASONING)
        json_set_str(block, "signature", "");
    if (part->kind == PART_TEXT)
        SET_NULLS(block, "citations");
    return block;
}

/* A call that was cut short is left out, since no client could run it. */
static void add_block(struct json *content, const struct part *part)
{
    if (part->kind == PART_CALL) {
        struct json *input = part_arguments(part);
        if (input)
            json_set(json_push(content, empty_block(part)), "input", input);
        return;
    }
    struct json *block = json_push(content, empty_block(part));
    json_set_str(block, spellings[part->kind].delta_key, buf_str(&part->text));
    if (part->kind == PART_REASONING)
        json_set_str(block, "signature", SIGNATURE);
}

/* Here the three input counts add up to the prompt. */
static void set_usage(struct json *object, const struct task_usage *usage)
{
    struct json *counts = json_set_object(object, "usage");
    json_set_int(counts, "input_tokens", (int64_t)usage->prompt_tokens - usage->cached_tokens);
    json_set_int(counts, "cache_creation_input_tokens", 0);
    json_set_int(counts, "cache_read_input_tokens", usage->cached_tokens);
    json_set_int(counts, "output_tokens", usage->completion_tokens);
    SET_NULLS(counts, "cache_creation", "inference_geo", "output_tokens_details", "server_tool_use",
              "service_tier", "speed");
}

/* For a full context, "max_tokens" would have Claude Code advise a higher limit. */
static const char *stop_reason(const struct answer *answer)
{
    const struct choice *choice = answer->choices;
    if (choice_ended_in_calls(choice))
        return "tool_use";
    if (choice->reason != FINISH_LENGTH)
        return choice->stop ? "stop_sequence" : "end_turn";
    int64_t written = answer->usage.completion_tokens;
    bool is_full = answer->context && answer->usage.prompt_tokens + written >= answer->context;
    return is_full && written < json_int(answer->request, "max_tokens", INT64_MAX)
               ? "model_context_window_exceeded"
               : "max_tokens";
}

static void set_stop(struct json *object, const struct answer *answer)
{
    json_set_str(object, "stop_reason", stop_reason(answer));
    json_set_str(object, "stop_sequence", answer->choices->stop);
    SET_NULLS(object, "container", "stop_details");
}

static struct json *empty_message(const struct answer *answer, const struct task_usage *usage)
{
    struct json *message = json_new_object();
    json_set_str(message, "id", answer->id);
    json_set_str(message, "type", "message");
    json_set_str(message, "role", "assistant");
    json_set_str(message, "model", answer->model);
    json_set_array(message, "content");
    SET_NULLS(message, "stop_reason", "stop_sequence", "stop_details", "container", "diagnostics");
    set_usage(message, usage);
    return message;
}

struct json *anthropic_message(const struct answer *answer)
{
    struct json *message = empty_message(answer, &answer->usage);
    const struct parts *parts = &answer->choices->parts;
    for (size_t i = 0; i < parts->count; i++)
        add_block(json_edit(message, "content"), &parts->items[i]);
    set_stop(message, answer);
    return message;
}

static const char *error_type(enum err_code code)
{
    int status = http_status_of(code);
    switch (status) {
    case 401:
        return "authentication_error";
    case 403:
        return "permission_error";
    case 404:
        return "not_found_error";
    case 413:
        return "request_too_large";
    case 429:
        return "rate_limit_error";
    case 504:
        return "timeout_error";
    default:
        if (code == ERR_OVERLOADED)
            return "overloaded_error";
        return status < 500 ? "invalid_request_error" : "api_error";
    }
}

/* Claude Code compacts its history when it reads these very words, and by these figures. */
static char *error_message(const struct err *err)
{
    if (err->code != ERR_CONTEXT_LENGTH)
        return xstrdup(err->message);
    if (err->tokens > 0 && err->max_tokens > 0)
        return xasprintf("prompt is too long: %d tokens > %d maximum", err->tokens,
                         err->max_tokens);
    return xasprintf("prompt is too long: %s", err->message);
}

struct json *anthropic_error(const struct err *err)
{
    struct json *body = json_new_object();
    json_set_str(body, "type", "error");
    struct json *error = json_set_object(body, "error");
    char *message = error_message(err);
    json_set_str(error, "type", error_type(err->code));
    json_set_str(error, "message", message);
    json_set_str(error, "code", err_code_name(err->code));
    free(message);
    return body;
}

static void began(const struct answer *answer, struct json *events)
{
    json_set(events_add(events, "message_start"), "message",
             empty_message(answer, &answer->accepted));
}

static struct json *add_block_event(struct json *events, const char *type, size_t index)
{
    struct json *event = events_add(events, type);
    json_set_int(event, "index", (int64_t)index);
    return event;
}

static void add_delta(struct json *events, size_t index, const char *type, const char *key,
                      const char *text)
{
    struct json *delta =
        json_set_object(add_block_event(events, "content_block_delta", index), "delta");
    json_set_str(delta, "type", type);
    json_set_str(delta, key, text);
}

static void opened(const struct answer *answer, size_t index, struct json *events)
{
    json_set(add_block_event(events, "content_block_start", index), "content_block",
             empty_block(answer_part(answer, index)));
}

static void grew(const struct answer *answer, size_t index, struct json *events)
{
    const struct part *part = answer_part(answer, index);
    add_delta(events, index, spellings[part->kind].delta, spellings[part->kind].delta_key,
              part_news(part));
}

static void closed(const struct answer *answer, size_t index, struct json *events)
{
    if (answer_part(answer, index)->kind == PART_REASONING)
        add_delta(events, index, "signature_delta", "signature", SIGNATURE);
    add_block_event(events, "content_block_stop", index);
}

static void ended(const struct answer *answer, struct json *events)
{
    struct json *event = events_add(events, "message_delta");
    set_stop(json_set_object(event, "delta"), answer);
    set_usage(event, &answer->usage);
    events_add(events, "message_stop");
}

static void failed(const struct answer *answer, const struct err *err, struct json *events)
{
    (void)answer;
    json_push(events, anthropic_error(err));
}

const struct event_protocol anthropic_events = {
    .began = began,
    .opened = opened,
    .grew = grew,
    .closed = closed,
    .ended = ended,
    .failed = failed,
    .keep_alive = "ping",
};
