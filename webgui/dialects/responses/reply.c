/* A response and its output items, whole or as events. */
#include <stdio.h>

#include "webgui/dialects/responses/responses.h"
#include "webgui/http/http.h"

enum item_kind { ITEM_REASONING, ITEM_MESSAGE, ITEM_FUNCTION, ITEM_CUSTOM, N_ITEM_KINDS };

static const struct spelling {
    const char *type, *id_prefix;
    const char *content; /* the type of its one content part; NULL for a call */
    const char *text_key, *delta_event, *done_event;
} spellings[N_ITEM_KINDS] = {
    [ITEM_REASONING] = {"reasoning", "rs", "reasoning_text", "text",
                        "response.reasoning_text.delta", "response.reasoning_text.done"},
    [ITEM_MESSAGE] = {"message", "msg", "output_text", "text", "response.output_text.delta",
                      "response.output_text.done"},
    [ITEM_FUNCTION] = {"function_call", "fc", NULL, "arguments",
                       "response.function_call_arguments.delta",
                       "response.function_call_arguments.done"},
    [ITEM_CUSTOM] = {"custom_tool_call", "ctc", NULL, "input",
                     "response.custom_tool_call_input.delta",
                     "response.custom_tool_call_input.done"},
};

/* One part of the answer, as an output item. */
struct item {
    enum item_kind kind;
    const struct part *part;
    size_t index;
    struct client_tool tool;
    bool cut_short;
    char id[80];
};

static struct item item_at(const struct answer *answer, size_t index)
{
    const struct choice *choice = answer->choices;
    struct item item = {.part = answer_part(answer, index), .index = index};
    item.kind = item.part->kind == PART_REASONING ? ITEM_REASONING : ITEM_MESSAGE;
    if (item.part->kind == PART_CALL) {
        item.tool = responses_find_tool(answer->request, item.part->name);
        item.kind = item.tool.is_custom ? ITEM_CUSTOM : ITEM_FUNCTION;
    }
    item.cut_short = choice->reason == FINISH_LENGTH && index + 1 == choice->parts.count;
    snprintf(item.id, sizeof(item.id), "%s_%s%02zx", spellings[item.kind].id_prefix,
             answer->id + strcspn(answer->id, "_") + 1, index);
    return item;
}

/* The caller frees it. A custom tool gets the text inside its function's arguments. If the model
 * wrote something else, it gets that, so that the tool's complaint tells the model. */
static char *item_text(const struct item *item)
{
    struct json *arguments = item->kind == ITEM_CUSTOM ? part_arguments(item->part) : NULL;
    char *text = xstrdup(json_str(arguments, RESPONSES_CUSTOM_KEY, buf_str(&item->part->text)));
    json_free(arguments);
    return text;
}

static struct json *content_part(const struct item *item, const char *text)
{
    struct json *content = json_new_object();
    json_set_str(content, "type", spellings[item->kind].content);
    json_set_str(content, "text", text);
    if (item->kind == ITEM_MESSAGE) {
        json_set_array(content, "annotations");
        json_set_array(content, "logprobs");
    }
    return content;
}

/* `text` is NULL for an item that has only begun. */
static struct json *item_json(const struct item *item, const char *text)
{
    const struct spelling *spelling = &spellings[item->kind];
    struct json *out = json_new_object();
    json_set_str(out, "id", item->id);
    json_set_str(out, "type", spelling->type);
    json_set_str(out, "status",
                 !text             ? "in_progress"
                 : item->cut_short ? "incomplete"
                                   : "completed");
    if (item->kind == ITEM_MESSAGE)
        json_set_str(out, "role", "assistant");
    if (item->kind == ITEM_REASONING)
        json_set_array(out, "summary");
    if (spelling->content) {
        struct json *content = json_set_array(out, "content");
        if (text)
            json_push(content, content_part(item, text));
        return out;
    }
    json_set_str(out, "call_id", item->part->id);
    json_set_str(out, "name", item->tool.name);
    if (item->tool.group)
        json_set_str(out, "namespace", item->tool.group);
    json_set_str(out, spelling->text_key, text ? text : "");
    return out;
}

/* A response repeats its request's settings, three times in a stream, unless they are huge. */
static void add_settings(struct json *response, const struct json *request)
{
    static const struct {
        const char *key, *fallback;
    } settings[] = {
        {"instructions", "null"},
        {"max_output_tokens", "null"},
        {"metadata", "{}"},
        {"parallel_tool_calls", "true"},
        {"previous_response_id", "null"},
        {"reasoning", "null"},
        {"temperature", "1"},
        {"text", "{\"format\":{\"type\":\"text\"}}"},
        {"tool_choice", "\"auto\""},
        {"tools", "[]"},
        {"top_p", "1"},
    };
    for (size_t i = 0; i < ARRAY_LEN(settings); i++) {
        const struct json *given = json_get(request, settings[i].key);
        json_set(response, settings[i].key,
                 given && json_weight(given, MIB) <= MIB ? json_copy(given)
                                                         : json_new_printed(settings[i].fallback));
    }
    json_set_bool(response, "store", false);
    json_set_str(response, "truncation", "disabled");
}

static struct json *empty_response(const struct answer *answer, const char *status)
{
    struct json *response = json_new_object();
    json_set_str(response, "id", answer->id);
    json_set_str(response, "object", "response");
    json_set_int(response, "created_at", answer->created_ms / 1000);
    json_set_str(response, "status", status);
    json_set_str(response, "model", answer->model);
    json_set_array(response, "output");
    json_set(response, "error", json_new_null());
    json_set(response, "incomplete_details", json_new_null());
    add_settings(response, answer->request);
    return response;
}

static void set_usage(struct json *response, const struct task_usage *usage)
{
    struct json *counts = json_set_object(response, "usage");
    json_set_int(counts, "input_tokens", usage->prompt_tokens);
    struct json *details = json_set_object(counts, "input_tokens_details");
    json_set_int(details, "cached_tokens", usage->cached_tokens);
    json_set_int(details, "cache_write_tokens", 0);
    json_set_int(counts, "output_tokens", usage->completion_tokens);
    json_set_int(json_set_object(counts, "output_tokens_details"), "reasoning_tokens",
                 usage->reasoning_tokens);
    json_set_int(counts, "total_tokens", (int64_t)usage->prompt_tokens + usage->completion_tokens);
}

static bool is_incomplete(const struct answer *answer)
{
    return answer->choices->reason == FINISH_LENGTH;
}

struct json *responses_whole(const struct answer *answer)
{
    struct json *response =
        empty_response(answer, is_incomplete(answer) ? "incomplete" : "completed");
    if (is_incomplete(answer))
        json_set_str(json_set_object(response, "incomplete_details"), "reason",
                     "max_output_tokens");
    for (size_t i = 0; i < answer->choices->parts.count; i++) {
        struct item item = item_at(answer, i);
        char *text = item_text(&item);
        json_push(json_edit(response, "output"), item_json(&item, text));
        free(text);
    }
    set_usage(response, &answer->usage);
    return response;
}

static void began(const struct answer *answer, struct json *events)
{
    struct json *response = empty_response(answer, "in_progress");
    json_set(events_add(events, "response.created"), "response", json_copy(response));
    json_set(events_add(events, "response.in_progress"), "response", response);
}

static void add_item_event(struct json *events, const char *type, const struct item *item,
                           const char *text)
{
    struct json *event = events_add(events, type);
    json_set_int(event, "output_index", (int64_t)item->index);
    json_set(event, "item", item_json(item, text));
}

static struct json *add_inner_event(struct json *events, const char *type, const struct item *item)
{
    struct json *event = events_add(events, type);
    json_set_str(event, "item_id", item->id);
    json_set_int(event, "output_index", (int64_t)item->index);
    if (spellings[item->kind].content)
        json_set_int(event, "content_index", 0);
    return event;
}

static struct json *add_text_event(struct json *events, const char *type, const struct item *item,
                                   const char *key, const char *text)
{
    struct json *event = add_inner_event(events, type, item);
    json_set_str(event, key, text);
    if (item->kind == ITEM_MESSAGE)
        json_set_array(event, "logprobs");
    return event;
}

static void opened(const struct answer *answer, size_t index, struct json *events)
{
    struct item item = item_at(answer, index);
    add_item_event(events, "response.output_item.added", &item, NULL);
    if (spellings[item.kind].content)
        json_set(add_inner_event(events, "response.content_part.added", &item), "part",
                 content_part(&item, ""));
}

/* A custom tool's text is known only once the JSON around it is whole. */
static void grew(const struct answer *answer, size_t index, struct json *events)
{
    struct item item = item_at(answer, index);
    if (item.kind != ITEM_CUSTOM)
        add_text_event(events, spellings[item.kind].delta_event, &item, "delta",
                       part_news(item.part));
}

static void closed(const struct answer *answer, size_t index, struct json *events)
{
    struct item item = item_at(answer, index);
    const struct spelling *spelling = &spellings[item.kind];
    char *text = item_text(&item);
    if (item.kind == ITEM_CUSTOM)
        add_text_event(events, spelling->delta_event, &item, "delta", text);
    struct json *done =
        add_text_event(events, spelling->done_event, &item, spelling->text_key, text);
    if (item.kind == ITEM_FUNCTION)
        json_set_str(done, "name", item.tool.name);
    if (spelling->content)
        json_set(add_inner_event(events, "response.content_part.done", &item), "part",
                 content_part(&item, text));
    add_item_event(events, "response.output_item.done", &item, text);
    free(text);
}

static void ended(const struct answer *answer, struct json *events)
{
    const char *type = is_incomplete(answer) ? "response.incomplete" : "response.completed";
    json_set(events_add(events, type), "response", responses_whole(answer));
}

/* The SDKs raise on an event with an "error" member, and Codex reads the failed response. */
static void failed(const struct answer *answer, const struct err *err, struct json *events)
{
    struct json *body = http_error_body(err);
    const struct json *error = json_get(body, "error");
    struct json *event = events_add(events, "error");
    json_set_str(event, "code", err_code_name(err->code));
    json_set_str(event, "message", err->message);
    json_set_str(event, "param", NULL);
    json_set(event, "error", json_copy(error));
    struct json *response = empty_response(answer, "failed");
    json_set(response, "error", json_copy(error));
    json_set(events_add(events, "response.failed"), "response", response);
    json_free(body);
}

/* Codex recognises an overflow by a failed response's code. */
const struct event_protocol responses_events = {
    .began = began,
    .opened = opened,
    .grew = grew,
    .closed = closed,
    .ended = ended,
    .failed = failed,
    .keep_alive = "keepalive",
    .numbered = true,
    .streams_overflow = true,
};
