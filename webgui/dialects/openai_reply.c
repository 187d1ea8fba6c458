#include "webgui/dialects/openai_reply.h"

#include <math.h>
#include <sodium.h>

#include "webgui/dialects/models.h"
#include "webgui/http/http.h"

/* How a choice is written: as `text`, as a chat's `message`, or as a chat stream's `delta`. */
enum form { FORM_TEXT, FORM_MESSAGE, FORM_DELTA };

static struct json *envelope(const struct answer *answer, enum form form)
{
    static const char *const objects[] = {
        [FORM_TEXT] = "text_completion",
        [FORM_MESSAGE] = "chat.completion",
        [FORM_DELTA] = "chat.completion.chunk",
    };
    struct json *reply = json_new_object();
    json_set_str(reply, "id", answer->id);
    json_set_str(reply, "object", objects[form]);
    json_set_int(reply, "created", answer->created_ms / 1000);
    json_set_str(reply, "model", answer->model);
    json_set_array(reply, "choices");
    return reply;
}

/* The alternatives by their text. The token itself is always among them. */
static struct json *alternatives(const struct json *token)
{
    if (!json_get(token, "logprob"))
        return json_new_null();
    struct json *map = json_new_object();
    JSON_EACH (other, json_get(token, "top")) {
        const char *text = json_str(other, "token", "");
        if (!json_get(map, text))
            json_set_number(map, text, json_number(other, "logprob", 0));
    }
    json_set_number(map, json_str(token, "token", ""), json_number(token, "logprob", 0));
    return map;
}

static struct json *logprob_columns(const struct choice *choice)
{
    struct json *columns = json_new_object();
    struct json *texts = json_set_array(columns, "tokens");
    struct json *values = json_set_array(columns, "token_logprobs");
    struct json *tops = json_set_array(columns, "top_logprobs");
    struct json *offsets = json_set_array(columns, "text_offset");
    size_t offset = choice->offset;
    JSON_EACH (token, choice->logprobs) {
        const struct json *logprob = json_get(token, "logprob");
        json_push(texts, json_new_str(json_str(token, "token", "")));
        json_push(values, logprob ? json_copy(logprob) : json_new_null());
        json_push(tops, alternatives(token));
        json_push(offsets, json_new_int((int64_t)offset));
        offset += choice_token_characters(token);
    }
    return columns;
}

static struct json *logprobs_of(const struct choice *choice, enum form form)
{
    if (!choice->logprobs)
        return json_new_null();
    if (form == FORM_TEXT)
        return logprob_columns(choice);
    struct json *logprobs = json_new_object();
    json_set(logprobs, "content", choice_token_list(choice));
    json_set(logprobs, "refusal", json_new_null());
    return logprobs;
}

/* Refact opens a new call at each name, so only a call's first piece has one. */
static void add_call(struct json *calls, const struct part *part, enum form form)
{
    struct json *call = json_push_object(calls);
    if (form == FORM_DELTA)
        json_set_int(call, "index", part->call);
    if (!part->announced) {
        json_set_str(call, "id", part->id);
        json_set_str(call, "type", "function");
    }
    struct json *function = json_set_object(call, "function");
    if (!part->announced)
        json_set_str(function, "name", part->name);
    json_set_str(function, "arguments", part_news(part));
}

/* An empty list of calls would hide the content in Refact. */
static void add_calls(struct json *message, const struct parts *parts, enum form form)
{
    struct json *calls = NULL;
    for (size_t i = parts->n_settled; i < parts->count; i++) {
        const struct part *part = &parts->items[i];
        if (part->kind != PART_CALL || (part->announced && !*part_news(part)))
            continue;
        calls = calls ? calls : json_set_array(message, "tool_calls");
        add_call(calls, part, form);
    }
}

static void add_message(struct json *entry, const struct choice *choice, enum form form)
{
    struct json *message = json_set_object(entry, form == FORM_DELTA ? "delta" : "message");
    if (!choice->begun)
        json_set_str(message, "role", "assistant");
    json_set_str(message, "content", buf_str(&choice->text));
    if (form == FORM_MESSAGE)
        json_set_str(message, "refusal", NULL);
    parts_set_reasoning(&choice->parts, message, "reasoning_content");
    add_calls(message, &choice->parts, form);
    if (!choice->text.len && (json_get(message, "tool_calls") ||
                              (form == FORM_DELTA && json_get(message, "reasoning_content"))))
        json_set_str(message, "content", NULL);
}

static const char *finish_reason(const struct choice *choice)
{
    return choice_ended_in_calls(choice) ? "tool_calls" : choice_plain_reason(choice);
}

static void add_choice(struct json *reply, const struct choice *choice, enum form form, bool ended)
{
    struct json *entry = json_push_object(json_edit(reply, "choices"));
    json_set_int(entry, "index", choice->index);
    if (form == FORM_TEXT)
        json_set_str(entry, "text", buf_str(&choice->text));
    else
        add_message(entry, choice, form);
    json_set(entry, "logprobs", logprobs_of(choice, form));
    json_set_str(entry, "finish_reason", ended ? finish_reason(choice) : NULL);
    if (ended)
        json_set_str(entry, "finish_detail", finish_reason_name(choice->reason));
}

static void add_usage(struct json *reply, const struct task_usage *usage)
{
    struct json *counts = json_set_object(reply, "usage");
    json_set_int(counts, "prompt_tokens", usage->prompt_tokens);
    json_set_int(counts, "completion_tokens", usage->completion_tokens);
    json_set_int(counts, "total_tokens", (int64_t)usage->prompt_tokens + usage->completion_tokens);
    json_set_int(json_set_object(counts, "prompt_tokens_details"), "cached_tokens",
                 usage->cached_tokens);
    if (usage->reasoning_tokens)
        json_set_int(json_set_object(counts, "completion_tokens_details"), "reasoning_tokens",
                     usage->reasoning_tokens);
}

static void set_ms(struct json *object, const char *key, double ms)
{
    json_set_number(object, key, round(ms * 1000) / 1000);
}

static void add_extensions(struct json *reply, const struct answer *answer)
{
    const struct task_usage *usage = &answer->usage;
    struct json *timings = json_set_object(reply, "timings");
    set_ms(timings, "queue_ms", usage->queue_ms);
    set_ms(timings, "prefill_ms", usage->prefill_ms);
    set_ms(timings, "decode_ms", usage->decode_ms);
    set_ms(timings, "total_ms", answer->total_ms);
    json_set_int(timings, "prompt_tokens", usage->prompt_tokens);
    json_set_int(timings, "cached_tokens", usage->cached_tokens);
    json_set_int(timings, "completion_tokens", usage->completion_tokens);
    json_set_int(timings, "drafted_tokens", usage->drafted_tokens);
    json_set_int(timings, "accepted_draft_tokens", usage->accepted_draft_tokens);
    json_set_bool(reply, "truncated", usage->truncated);
    json_set_int(reply, "caps_version", answer->models_version);
}

static struct json *whole(const struct answer *answer, enum form form)
{
    struct json *reply = envelope(answer, form);
    for (size_t i = 0; i < answer->n_choices; i++)
        add_choice(reply, &answer->choices[i], form, true);
    add_usage(reply, &answer->usage);
    add_extensions(reply, answer);
    return reply;
}

static struct json *chunk(const struct answer *answer, const struct choice *choice, enum form form,
                          bool ended)
{
    struct json *frame = envelope(answer, form);
    add_choice(frame, choice, form, ended);
    return frame;
}

static void ending(const struct answer *answer, enum form form, struct json *frames)
{
    for (size_t i = 0; i < answer->n_choices; i++) {
        struct json *frame = json_push(frames, chunk(answer, &answer->choices[i], form, true));
        if (i + 1 == answer->n_choices)
            add_extensions(frame, answer);
    }
    /* Only on request, since some of Continue's readers take choices[0] of every frame. */
    if (json_bool(json_get(answer->request, "stream_options"), "include_usage", false))
        add_usage(json_push(frames, envelope(answer, form)), &answer->usage);
}

struct json *openai_text_whole(const struct answer *answer)
{
    return whole(answer, FORM_TEXT);
}

struct json *openai_text_piece(const struct answer *answer, const struct choice *choice)
{
    return chunk(answer, choice, FORM_TEXT, false);
}

void openai_text_ending(const struct answer *answer, struct json *frames)
{
    ending(answer, FORM_TEXT, frames);
}

struct json *openai_chat_whole(const struct answer *answer)
{
    return whole(answer, FORM_MESSAGE);
}

struct json *openai_chat_piece(const struct answer *answer, const struct choice *choice)
{
    return chunk(answer, choice, FORM_DELTA, false);
}

void openai_chat_ending(const struct answer *answer, struct json *frames)
{
    ending(answer, FORM_DELTA, frames);
}

static struct json *vector_base64(const struct answer *answer, size_t index)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
                   "clients decode little-endian floats");
    size_t count;
    float *vector = answer_vector(answer, index, &count);
    size_t size = sodium_base64_encoded_len(count * sizeof(float), sodium_base64_VARIANT_ORIGINAL);
    char *text = sodium_bin2base64(xmalloc(size), size, (const unsigned char *)vector,
                                   count * sizeof(float), sodium_base64_VARIANT_ORIGINAL);
    struct json *encoded = json_new_str(text);
    free(text);
    free(vector);
    return encoded;
}

struct json *openai_vector(const struct answer *answer, size_t index)
{
    bool base64 = str_eq(json_str(answer->request, "encoding_format", NULL), "base64");
    return base64 ? vector_base64(answer, index) : answer_vector_list(answer, index);
}

struct json *openai_embeddings(const struct answer *answer)
{
    struct json *reply = json_new_object();
    json_set_str(reply, "object", "list");
    json_set_str(reply, "model", answer->model);
    struct json *data = json_set_array(reply, "data");
    for (size_t i = 0; i < answer->n_choices; i++) {
        struct json *entry = json_push_object(data);
        json_set_str(entry, "object", "embedding");
        json_set_int(entry, "index", (int64_t)i);
        json_set(entry, "embedding", choice_printed_vector(&answer->choices[i]));
    }
    struct json *usage = json_set_object(reply, "usage");
    json_set_int(usage, "prompt_tokens", answer->usage.prompt_tokens);
    json_set_int(usage, "total_tokens", answer->usage.prompt_tokens);
    return reply;
}

struct json *openai_error(const struct err *err)
{
    struct json *body = http_error_body(err);
    json_set_str(body, "detail", err->message);
    /* A plugin that names a removed model learns here that its list is stale. */
    if (err->code == ERR_MODEL_NOT_FOUND || err->code == ERR_CONTEXT_LENGTH)
        json_set_int(body, "caps_version", models_version());
    return body;
}
