#include "webgui/dialects/answer.h"

#include <math.h>

#include "lib/common/random.h"
#include "lib/common/utf8.h"

static struct part *begin_part(struct parts *parts, enum part_kind kind)
{
    struct part *part = ARRAY_PUSH(parts->items, parts->count);
    part->kind = kind;
    return part;
}

static void begin_call(struct parts *parts, const struct result *result, const char *id_prefix)
{
    char digits[25];
    random_hex(digits, sizeof(digits));
    struct part *part = begin_part(parts, PART_CALL);
    part->call = parts->n_calls++;
    part->name = xstrdup(result->name);
    part->id = str_empty(result->call_id) ? xasprintf("%s%s", id_prefix, digits)
                                          : xstrdup(result->call_id);
}

static void parts_add(struct parts *parts, const struct result *result, const char *id_prefix)
{
    enum part_kind kind = result->type == RESULT_CALL        ? PART_CALL
                          : result->type == RESULT_REASONING ? PART_REASONING
                                                             : PART_TEXT;
    if (kind == PART_CALL && result->name)
        begin_call(parts, result, id_prefix);
    if (str_empty(result->text))
        return;
    struct part *last = parts->count ? &parts->items[parts->count - 1] : NULL;
    if (last && last->kind == kind)
        buf_add_str(&last->text, result->text);
    else if (kind != PART_CALL)
        buf_add_str(&begin_part(parts, kind)->text, result->text);
}

static void parts_release(struct parts *parts)
{
    for (size_t i = 0; i < parts->count; i++) {
        buf_release(&parts->items[i].text);
        free(parts->items[i].id);
        free(parts->items[i].name);
    }
    free(parts->items);
    *parts = (struct parts){0};
}

bool parts_have_news(const struct parts *parts)
{
    const struct part *last = parts->count ? &parts->items[parts->count - 1] : NULL;
    return last && (!last->announced || *part_news(last));
}

static void parts_mark_sent(struct parts *parts)
{
    for (size_t i = parts->n_settled; i < parts->count; i++) {
        parts->items[i].announced = true;
        parts->items[i].n_sent = parts->items[i].text.len;
        parts->n_settled = i;
    }
}

void parts_set_reasoning(const struct parts *parts, struct json *object, const char *key)
{
    struct buf text = {0};
    for (size_t i = parts->n_settled; i < parts->count; i++) {
        if (parts->items[i].kind == PART_REASONING)
            buf_add_str(&text, part_news(&parts->items[i]));
    }
    if (text.len)
        json_set_str(object, key, buf_str(&text));
    buf_release(&text);
}

const char *part_news(const struct part *part)
{
    return buf_str(&part->text) + part->n_sent;
}

struct json *part_arguments(const struct part *part)
{
    struct err ignored;
    struct json *arguments = json_parse(buf_str(&part->text), part->text.len, &ignored);
    if (json_type(arguments) == JSON_OBJECT)
        return arguments;
    json_free(arguments);
    return NULL;
}

void answer_add_choices(struct answer *answer, size_t count, bool with_logprobs)
{
    for (size_t i = 0; i < count; i++) {
        struct choice *choice = ARRAY_PUSH(answer->choices, answer->n_choices);
        choice->index = (int)answer->n_choices - 1;
        choice->logprobs = with_logprobs ? json_new_array() : NULL;
    }
}

static void add_usage(struct task_usage *sum, const struct task_usage *usage)
{
    sum->prompt_tokens += usage->prompt_tokens;
    sum->cached_tokens += usage->cached_tokens;
    sum->completion_tokens += usage->completion_tokens;
    sum->reasoning_tokens += usage->reasoning_tokens;
    sum->drafted_tokens += usage->drafted_tokens;
    sum->accepted_draft_tokens += usage->accepted_draft_tokens;
    sum->truncated |= usage->truncated;
    sum->queue_ms += usage->queue_ms;
    sum->prefill_ms += usage->prefill_ms;
    sum->decode_ms += usage->decode_ms;
}

static void add_to_choice(const struct answer *answer, struct choice *choice,
                          const struct result *result)
{
    bool is_reasoning = result->type == RESULT_REASONING;
    if (result->type == RESULT_TEXT || result->type == RESULT_CALL ||
        (is_reasoning && !answer->hides_reasoning))
        parts_add(&choice->parts, result, answer->call_prefix ? answer->call_prefix : "call_");
    if (result->type == RESULT_FINISH) {
        choice->reason = result->reason;
        str_assign(&choice->stop, result->reason == FINISH_STOP ? result->text : NULL);
    } else if (result->type == RESULT_VECTOR) {
        free(choice->vector);
        choice->vector = xmemdup(result->vector, result->n_dimensions * sizeof(float));
        choice->n_dimensions = result->n_dimensions;
    } else {
        if (result->text && !is_reasoning && result->type != RESULT_CALL)
            buf_add_str(&choice->text, result->text);
        JSON_EACH (token, choice->logprobs ? result->logprobs : NULL)
            json_push(choice->logprobs, json_copy(token));
    }
}

static void print_tokens(struct answer *answer, const struct json *tokens)
{
    JSON_EACH (token, tokens) {
        buf_add_str(&answer->tokens, answer->tokens.len ? "," : "");
        json_print(&answer->tokens, token);
    }
}

struct choice *answer_add(struct answer *answer, size_t first, const struct result *result)
{
    if (result->type == RESULT_ACCEPTED)
        answer->accepted = result->usage;
    if (result->type == RESULT_DONE)
        add_usage(&answer->usage, &result->usage);
    JSON_EACH (token, result->logprobs)
        answer->n_logprobs += 1 + (int64_t)json_count(json_get(token, "top"));
    if (result->type == RESULT_TOKENS)
        print_tokens(answer, result->tokens);
    if (result->type == RESULT_ACCEPTED || result_is_last(result) || result->index < 0 ||
        first + result->index >= answer->n_choices)
        return NULL;
    struct choice *choice = &answer->choices[first + result->index];
    add_to_choice(answer, choice, result);
    return choice;
}

void answer_release(struct answer *answer)
{
    for (size_t i = 0; i < answer->n_choices; i++) {
        struct choice *choice = &answer->choices[i];
        buf_release(&choice->text);
        buf_release(&choice->printed_vector);
        parts_release(&choice->parts);
        json_free(choice->logprobs);
        free(choice->stop);
        free(choice->vector);
    }
    free(answer->choices);
    buf_release(&answer->tokens);
    *answer = (struct answer){0};
}

const struct part *answer_part(const struct answer *answer, size_t index)
{
    return &answer->choices->parts.items[index];
}

size_t choice_token_characters(const struct json *token)
{
    size_t count = 0;
    JSON_EACH (byte, json_get(token, "bytes"))
        count += !utf8_is_continuation((char)json_as_int(byte, 0));
    return count;
}

void choice_mark_sent(struct choice *choice)
{
    choice->begun = true;
    buf_truncate(&choice->text, 0);
    parts_mark_sent(&choice->parts);
    if (!choice->logprobs)
        return;
    JSON_EACH (token, choice->logprobs)
        choice->offset += choice_token_characters(token);
    json_free(choice->logprobs);
    choice->logprobs = json_new_array();
}

bool choice_ended_in_calls(const struct choice *choice)
{
    return choice->parts.n_calls &&
           (choice->reason == FINISH_CALLS || choice->reason == FINISH_END);
}

const char *choice_plain_reason(const struct choice *choice)
{
    return choice->reason == FINISH_LENGTH ? "length" : "stop";
}

struct json *choice_token_list(const struct choice *choice)
{
    struct json *list = json_new_array();
    JSON_EACH (token, choice->logprobs) {
        const struct json *top = json_get(token, "top");
        struct json *entry = json_push(list, json_copy(token));
        json_remove(entry, "top");
        json_set(entry, "top_logprobs", top ? json_copy(top) : json_new_array());
    }
    return list;
}

float *answer_vector(const struct answer *answer, size_t index, size_t *n_dimensions)
{
    const struct choice *choice = &answer->choices[index];
    size_t wanted = json_int(answer->request, "dimensions", INT32_MAX);
    size_t count = *n_dimensions = MIN(wanted, choice->n_dimensions);
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (double)choice->vector[i] * choice->vector[i];
    double scale = count < choice->n_dimensions && squares > 0 ? 1 / sqrt(squares) : 1;
    float *vector = xcalloc(count + 1, sizeof(*vector));
    for (size_t i = 0; i < count; i++)
        vector[i] = (float)(choice->vector[i] * scale);
    return vector;
}

struct json *answer_vector_list(const struct answer *answer, size_t index)
{
    size_t count;
    float *vector = answer_vector(answer, index, &count);
    struct json *list = json_new_array();
    /* A float printed as a double has 17 digits, half of them noise. */
    for (size_t i = 0; i < count; i++)
        json_push(list, json_new_number(round(vector[i] * 1e9) / 1e9));
    free(vector);
    return list;
}

void choice_print_vector(struct choice *choice, struct json *value)
{
    buf_truncate(&choice->printed_vector, 0);
    json_print(&choice->printed_vector, value);
    json_free(value);
    free(choice->vector);
    choice->vector = NULL;
    choice->n_dimensions = 0;
}

struct json *choice_printed_vector(const struct choice *choice)
{
    return json_new_printed(choice->printed_vector.len ? choice->printed_vector.data : "[]");
}

struct json *events_add(struct json *events, const char *type)
{
    struct json *event = json_push_object(events);
    json_set_str(event, "type", type);
    return event;
}

void events_advance(const struct event_protocol *protocol, struct answer *answer, bool ended,
                    struct json *events)
{
    struct parts *parts = &answer->choices->parts;
    for (size_t i = parts->n_settled; i < parts->count; i++) {
        if (!parts->items[i].announced)
            protocol->opened(answer, i, events);
        if (*part_news(&parts->items[i]))
            protocol->grew(answer, i, events);
        if (ended || i + 1 < parts->count)
            protocol->closed(answer, i, events);
    }
    parts_mark_sent(parts);
}
