#include "inference/upstream/reader.h"

#include <math.h>

#include "inference/upstream/choice.h"
#include "inference/upstream/refusal.h"
#include "inference/upstream/steering.h"

#define BOM "\xEF\xBB\xBF"
#define MAX_COUNT (INT32_MAX / 4)

struct reply_reader {
    const struct task *task;
    const struct target *target;
    result_fn *receive;
    void *context;
    struct task_progress progress;
    struct steering *steering;
    struct relayed_choice choices[TASK_MAX_CHOICES];
    int n_choices; /* 0 for a task that generates nothing */

    enum { FORM_UNKNOWN, FORM_EVENTS, FORM_WHOLE } form;
    struct buf line; /* of an event, or all of a whole reply */
    struct buf data; /* the event's lines so far */
    bool event_is_error;

    struct task_usage usage;
    int estimated_tokens;
    bool accepted;
    int64_t began_ms, first_piece_ms, now_ms;
};

struct reply_reader *reader_new(const struct task *task, const struct target *target,
                                result_fn *receive, void *context)
{
    struct reply_reader *reader = xcalloc(1, sizeof *reader);
    *reader = (struct reply_reader){
        .task = task, .target = target, .receive = receive, .context = context};
    bool generates = task->kind == TASK_FILL || task->kind == TASK_RAW || task->kind == TASK_CHAT;
    reader->n_choices = generates ? CLAMP(task->n_choices, 1, TASK_MAX_CHOICES) : 0;
    for (int i = 0; i < reader->n_choices; i++)
        relayed_choice_init(&reader->choices[i], task, target,
                            (struct choice_sink){receive, context, i});
    return reader;
}

void reader_free(struct reply_reader *reader)
{
    for (int i = 0; i < reader->n_choices; i++)
        relayed_choice_release(&reader->choices[i]);
    free(reader->progress.template_text);
    buf_release(&reader->line);
    buf_release(&reader->data);
    free(reader);
}

void reader_steer(struct reply_reader *reader, struct steering *steering)
{
    reader->steering = steering;
}

struct task_progress *reader_progress(struct reply_reader *reader)
{
    return &reader->progress;
}

bool reader_has_answered(const struct reply_reader *reader)
{
    return reader->accepted;
}

void reader_begin(struct reply_reader *reader, const struct api_request *request, int64_t now_ms)
{
    for (int i = 0; request->healed[0] && i < reader->n_choices; i++)
        relayed_choice_heal(&reader->choices[i], request->healed);
    reader->form = FORM_UNKNOWN;
    reader->event_is_error = false;
    buf_truncate(&reader->line, 0);
    buf_truncate(&reader->data, 0);
    reader->estimated_tokens = request->estimated_tokens;
    reader->usage.truncated = request->truncated;
    reader->began_ms = reader->began_ms ? reader->began_ms : now_ms;
}

static void emit(const struct reply_reader *reader, struct result result)
{
    reader->receive(reader->context, &result);
}

static void accept_task(struct reply_reader *reader)
{
    struct task_usage usage = {.prompt_tokens = reader->usage.prompt_tokens,
                               .truncated = reader->usage.truncated};
    if (!usage.prompt_tokens && reader->n_choices)
        usage.prompt_tokens = reader->estimated_tokens;
    if (!reader->accepted)
        emit(reader, (struct result){RESULT_ACCEPTED, .usage = usage});
    reader->accepted = true;
}

/* What the server has not counted is estimated: the prompt by its size, the reply by its pieces. */
static enum reading conclude(struct reply_reader *reader)
{
    struct task_usage usage = reader->usage;
    int n_pieces = 0, n_reasoning_pieces = 0;
    for (int i = 0; i < reader->n_choices; i++) {
        n_pieces += reader->choices[i].n_pieces;
        n_reasoning_pieces += reader->choices[i].n_reasoning_pieces;
    }
    /* llama-server counts only one of several choices. */
    if (!usage.completion_tokens || reader->n_choices > 1)
        usage.completion_tokens = MAX(usage.completion_tokens, n_pieces);
    if (!usage.reasoning_tokens)
        usage.reasoning_tokens = n_reasoning_pieces;
    if (reader->task->max_tokens == 0)
        usage.completion_tokens = 0;
    if (!usage.prompt_tokens && reader->n_choices)
        usage.prompt_tokens = reader->estimated_tokens;
    usage.cached_tokens = MIN(usage.cached_tokens, usage.prompt_tokens);
    usage.reasoning_tokens = MIN(usage.reasoning_tokens, usage.completion_tokens);
    int64_t first_ms = reader->first_piece_ms ? reader->first_piece_ms : reader->now_ms;
    usage.prefill_ms = (double)(first_ms - reader->began_ms);
    usage.decode_ms = (double)(reader->now_ms - first_ms);
    emit(reader, (struct result){RESULT_DONE, .usage = usage});
    return READING_DONE;
}

static enum reading malformed(const struct reply_reader *reader, const char *what, struct err *err)
{
    return fail_as(err, ERR_UPSTREAM, "%s sent a reply that Kennel cannot use: %s",
                   target_name(reader->target), what);
}

static void read_count(const struct json *object, const char *key, int *count)
{
    *count = (int)CLAMP(json_int(object, key, *count), 0, MAX_COUNT);
}

static void read_usage(const struct json *value, struct task_usage *usage)
{
    const struct json *given = json_get(value, "usage");
    read_count(json_get(value, "prompt_progress"), "total", &usage->prompt_tokens);
    read_count(json_get(value, "prompt_progress"), "cache", &usage->cached_tokens);
    read_count(json_get(value, "timings"), "cache_n", &usage->cached_tokens);
    read_count(given, "prompt_tokens", &usage->prompt_tokens);
    read_count(given, "completion_tokens", &usage->completion_tokens);
    read_count(json_get(given, "prompt_tokens_details"), "cached_tokens", &usage->cached_tokens);
    read_count(json_get(given, "completion_tokens_details"), "reasoning_tokens",
               &usage->reasoning_tokens);
}

/* llama-server lets one request fill the cache that all share, which may be larger. */
static int check_context(const struct reply_reader *reader, struct err *err)
{
    int tokens = reader->usage.prompt_tokens, context = reader->target->context;
    if (reader->accepted || !reader->target->is_llama_server || !context || tokens < context)
        return 0;
    err_set(err, ERR_CONTEXT_LENGTH,
            "the prompt has %d tokens, and the model's context is %d" REMEDY
            "shorten it, or raise the "
            "context",
            tokens, context);
    err->tokens = tokens;
    err->max_tokens = context - 1;
    return -1;
}

static enum reading take_choices(struct reply_reader *reader, const struct json *value,
                                 struct err *err)
{
    read_usage(value, &reader->usage);
    if (check_context(reader, err) < 0)
        return READING_FAILED;
    JSON_EACH (piece, json_get(value, "choices")) {
        int64_t index = json_int(piece, "index", 0);
        /* TGI counts tokens there. */
        if (reader->n_choices == 1)
            index = 0;
        if (index < 0 || index >= reader->n_choices)
            return malformed(reader, "it has a choice that was not asked for", err);
        accept_task(reader);
        if (relayed_choice_add(&reader->choices[index], piece, reader->now_ms, err) < 0)
            return malformed(reader, err->message, err);
        if (!reader->first_piece_ms && reader->choices[index].n_pieces)
            reader->first_piece_ms = reader->now_ms;
    }
    bool finished = true, cut_short = false;
    for (int i = 0; i < reader->n_choices; i++) {
        finished &= reader->choices[i].finished;
        cut_short |= reader->choices[i].cut_short;
    }
    /* Otherwise the usage is yet to come. */
    return finished && cut_short ? conclude(reader) : READING_GOES_ON;
}

static enum reading end_choices(struct reply_reader *reader, bool was_whole, struct err *err)
{
    if (reader->steering)
        return steering_end(reader->steering, err);
    if (!reader->accepted)
        return malformed(reader,
                         "it has no choices; check that the address is of an OpenAI-compatible API",
                         err);
    for (int i = 0; i < reader->n_choices; i++) {
        if (!was_whole && !reader->choices[i].finished)
            return fail_as(err, ERR_UPSTREAM, "%s ended its reply in the middle" REMEDY "try again",
                           target_name(reader->target));
        if (relayed_choice_end(&reader->choices[i], err) < 0)
            return malformed(reader, err->message, err);
    }
    return conclude(reader);
}

/* NULL unless it is a list of finite numbers. The vector has unit length, or else is all zeros. */
static float *read_vector(const struct json *numbers, size_t *count)
{
    double sum = 0;
    *count = json_type(numbers) == JSON_ARRAY ? json_count(numbers) : 0;
    JSON_EACH (number, numbers)
        sum += pow(json_as_number(number, NAN), 2);
    if (*count == 0 || *count > READER_MAX_DIMENSIONS || !isfinite(sum))
        return NULL;
    float *vector = xcalloc(*count, sizeof *vector), *next = vector;
    JSON_EACH (number, numbers)
        *next++ = sum > 0 ? (float)(json_as_number(number, 0) / sqrt(sum)) : 0;
    return vector;
}

static const struct json *embedding_at(const struct json *data, size_t index)
{
    int64_t position = 0;
    JSON_EACH (item, data)
        if (json_int(item, "index", position++) == (int64_t)index)
            return json_get(item, "embedding");
    return NULL;
}

static enum reading take_vectors(struct reply_reader *reader, const struct json *value,
                                 struct err *err)
{
    size_t *n_done = &reader->progress.n_embedded;
    size_t count = MIN(reader->task->n_inputs - *n_done, REQUEST_MAX_INPUTS), n_dimensions;
    int tokens = reader->estimated_tokens;
    read_count(json_get(value, "usage"), "prompt_tokens", &tokens);
    reader->usage.prompt_tokens = MIN(reader->usage.prompt_tokens + tokens, MAX_COUNT);
    for (size_t i = 0; i < count; i++) {
        float *vector = read_vector(embedding_at(json_get(value, "data"), i), &n_dimensions);
        if (!vector)
            return malformed(reader, "it lacks a list of numbers for some input", err);
        accept_task(reader);
        emit(reader, (struct result){RESULT_VECTOR, .index = (int)(*n_done)++, .vector = vector,
                                     .n_dimensions = n_dimensions});
        free(vector);
    }
    return *n_done < reader->task->n_inputs ? READING_NEEDS_REQUEST : conclude(reader);
}

static enum reading answer_with_tokens(struct reply_reader *reader, const char *text,
                                       const struct json *tokens)
{
    struct json *list = json_new_array();
    JSON_EACH (token, reader->task->kind == TASK_TOKENIZE ? tokens : NULL) {
        if (!reader->task->with_pieces) {
            json_push(list, json_new_int(json_int(token, "id", -1)));
            continue;
        }
        struct json *entry = json_push_object(list);
        json_set_int(entry, "id", json_int(token, "id", -1));
        /* A part of a character comes as a list of bytes. */
        json_set_str(entry, "piece", json_str(token, "piece", "\xEF\xBF\xBD"));
    }
    reader->usage.prompt_tokens = tokens ? (int)json_count(tokens) : reader->usage.prompt_tokens;
    accept_task(reader);
    emit(reader, (struct result){RESULT_TOKENS, .text = text, .tokens = list});
    json_free(list);
    return conclude(reader);
}

void reader_answer_with_estimate(struct reply_reader *reader)
{
    reader->usage.prompt_tokens = reader->estimated_tokens;
    reader->now_ms = reader->began_ms;
    answer_with_tokens(reader, "", NULL);
}

static enum reading take_whole(struct reply_reader *reader, const struct json *value,
                               struct err *err)
{
    char **template_text = &reader->progress.template_text;
    if (reader->n_choices) {
        enum reading reading = take_choices(reader, value, err);
        return reading == READING_GOES_ON ? end_choices(reader, true, err) : reading;
    }
    if (reader->task->kind == TASK_EMBED)
        return take_vectors(reader, value, err);
    if (reader->task->kind == TASK_TEMPLATE && !*template_text) {
        *template_text = xstrdup(json_str(value, "prompt", ""));
        return READING_NEEDS_REQUEST;
    }
    return answer_with_tokens(reader,
                              *template_text ? *template_text : json_str(value, "content", ""),
                              json_get(value, "tokens"));
}

static enum reading take_json(struct reply_reader *reader, const struct buf *text, struct err *err)
{
    struct json *value = json_parse(buf_str(text), text->len, err);
    enum reading reading = READING_FAILED;
    if (reader->event_is_error || refusal_is_in(value))
        refusal_read(reader->target, 0, buf_str(text), text->len, err);
    else if (!value)
        malformed(reader, "it is not JSON; check that the address is of an OpenAI-compatible API",
                  err);
    else if (reader->steering)
        reading = steering_take(reader->steering, value, reader->now_ms, err);
    else if (reader->form == FORM_WHOLE)
        reading = take_whole(reader, value, err);
    else
        reading = take_choices(reader, value, err);
    json_free(value);
    return reading;
}

static enum reading take_event(struct reply_reader *reader, struct err *err)
{
    enum reading reading = READING_GOES_ON;
    if (str_starts_with(buf_str(&reader->data), "[DONE]"))
        reading = end_choices(reader, true, err);
    else if (reader->data.len > 1)
        reading = take_json(reader, &reader->data, err);
    buf_truncate(&reader->data, 0);
    reader->event_is_error = false;
    return reading;
}

/* Older llama-servers send an error in a field of that name. */
static enum reading take_line(struct reply_reader *reader, struct err *err)
{
    struct buf *line = &reader->line;
    buf_truncate(line, line->len - (line->len && line->data[line->len - 1] == '\r'));
    if (line->len == 0)
        return take_event(reader, err);
    const char *text = buf_str(line), *value = text + strcspn(text, ":");
    value += *value ? 1 + (value[1] == ' ') : 0;
    reader->event_is_error |= str_starts_with(text, "error:") ||
                              (str_starts_with(text, "event:") && str_eq(value, "error"));
    if (str_starts_with(text, "data:") || str_starts_with(text, "error:")) {
        buf_add(&reader->data, value, line->len - (size_t)(value - text));
        buf_add_char(&reader->data, '\n');
    }
    buf_truncate(line, 0);
    return READING_GOES_ON;
}

enum reading reader_feed(struct reply_reader *reader, const char *bytes, size_t len, int64_t now_ms,
                         struct err *err)
{
    const char *end = bytes + len;
    enum reading reading = READING_GOES_ON;
    reader->now_ms = now_ms;
    while (reader->form == FORM_UNKNOWN && bytes < end && *bytes && strchr(" \t\r\n" BOM, *bytes))
        bytes++;
    if (reader->form == FORM_UNKNOWN && bytes < end)
        reader->form =
            !reader->n_choices || *bytes == '{' || *bytes == '[' ? FORM_WHOLE : FORM_EVENTS;
    while (bytes < end && reading == READING_GOES_ON) {
        const char *newline =
            reader->form == FORM_EVENTS ? memchr(bytes, '\n', (size_t)(end - bytes)) : NULL;
        buf_add(&reader->line, bytes, (size_t)((newline ? newline : end) - bytes));
        if (reader->line.len + reader->data.len > READER_MAX_BYTES)
            return malformed(reader, "it has more than 64 MiB in one piece", err);
        bytes = newline ? newline + 1 : end;
        reading = newline ? take_line(reader, err) : reading;
    }
    return reading;
}

enum reading reader_end(struct reply_reader *reader, int64_t now_ms, struct err *err)
{
    reader->now_ms = now_ms;
    if (reader->form != FORM_EVENTS) {
        reader->form = FORM_WHOLE;
        enum reading reading = take_json(reader, &reader->line, err);
        return reading == READING_GOES_ON ? end_choices(reader, false, err) : reading;
    }
    enum reading reading = reader_feed(reader, "\n\n", 2, now_ms, err);
    return reading == READING_GOES_ON ? end_choices(reader, false, err) : reading;
}
