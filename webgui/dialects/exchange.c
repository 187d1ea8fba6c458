#include "webgui/dialects/exchange.h"

#include <stdio.h>

#include "lib/common/clock.h"
#include "lib/common/random.h"
#include "lib/prompt/edit.h"
#include "webgui/access/access.h"
#include "webgui/dialects/metering.h"
#include "webgui/dialects/models.h"
#include "webgui/dialects/screening.h"
#include "webgui/sources/exclusions.h"

/* What one token's entry takes as JSON in memory, with its bytes. */
#define LOGPROB_BYTES KIB

struct exchange {
    struct http_call *call;
    const struct translation *translation;
    struct task_list list;
    struct json *exclusions;   /* a copy, for the thread that reads the body */
    bool *is_excluded;         /* for each task */
    struct err *refusal;       /* of the body, or NULL */
    const struct model *model; /* valid only until the first task has started */
    const struct adapter *adapter;
    struct answer answer;
    struct retrieval retrieval;
    int64_t started_us;

    size_t n_started;    /* of the list's tasks */
    size_t first_choice; /* the running task's, in the answer */
    struct run *run;     /* NULL between tasks */

    bool stream, headers_sent;
    int64_t n_frames;
    struct timer silence;
};

static void exchange_free(void *context)
{
    struct exchange *exchange = context;
    if (exchange->run)
        run_cancel(exchange->run);
    timer_stop(&exchange->silence);
    task_list_release(&exchange->list);
    answer_release(&exchange->answer);
    retrieval_release(&exchange->retrieval);
    json_free(exchange->exclusions);
    free(exchange->is_excluded);
    free(exchange->refusal);
    free(exchange);
}

static bool is_lines(const struct exchange *exchange)
{
    return exchange->translation->framing == FRAMING_LINES;
}

static void keep_alive(void *context);

static void send_text(struct exchange *exchange, const char *text)
{
    http_stream_write(exchange->call, text, strlen(text));
    timer_start(&exchange->silence, EXCHANGE_SILENCE_MS, keep_alive, exchange);
}

/* Takes the frame. */
static void send_frame(struct exchange *exchange, struct json *frame)
{
    const struct event_protocol *events = exchange->translation->events;
    struct buf text = {0};
    if (events && events->numbered)
        json_set_int(frame, "sequence_number", exchange->n_frames++);
    if (events)
        buf_printf(&text, "event: %s\n", json_str(frame, "type", ""));
    buf_add_str(&text, is_lines(exchange) ? "" : "data: ");
    json_print(&text, frame);
    buf_add_str(&text, is_lines(exchange) ? "\n" : "\n\n");
    send_text(exchange, buf_str(&text));
    buf_release(&text);
    json_free(frame);
}

/* Takes the list. */
static void send_frames(struct exchange *exchange, struct json *frames)
{
    JSON_EACH (frame, frames)
        send_frame(exchange, json_copy(frame));
    json_free(frames);
}

/* Comes before any frame, and may be repeated. */
static void begin_stream(struct exchange *exchange)
{
    if (exchange->headers_sent)
        return;
    exchange->headers_sent = true;
    http_stream_begin(exchange->call,
                      is_lines(exchange) ? "application/x-ndjson" : "text/event-stream");
    struct json *frames = json_new_array();
    if (exchange->translation->events)
        exchange->translation->events->began(&exchange->answer, frames);
    send_frames(exchange, frames);
}

/* Zed fails on a blank line among JSON lines, and Continue stops reading at ": ping". */
static void keep_alive(void *context)
{
    struct exchange *exchange = context;
    const struct translation *translation = exchange->translation;
    begin_stream(exchange);
    if (translation->events) {
        struct json *frames = json_new_array();
        events_add(frames, translation->events->keep_alive);
        send_frames(exchange, frames);
    } else if (is_lines(exchange)) {
        send_frame(exchange, translation->piece(&exchange->answer, &(struct choice){0}));
    } else {
        send_text(exchange, ": keep-alive\n\n");
    }
}

static void end_stream(struct exchange *exchange)
{
    if (exchange->translation->framing == FRAMING_EVENTS_DONE)
        send_text(exchange, "data: [DONE]\n\n");
    http_stream_end(exchange->call);
}

/* It is too late for a Retry-After header, so the message says it, in words that Codex parses. */
static void fail_stream(struct exchange *exchange, const struct err *err)
{
    const struct translation *translation = exchange->translation;
    struct err told = *err;
    access_note_outcome(exchange->call, err);
    if (err->retry_after_s > 0)
        snprintf(told.message, sizeof(told.message), "%.980s (try again in %ds)", err->message,
                 err->retry_after_s);
    begin_stream(exchange);
    error_shape_fn *shape = http_route(exchange->call)->error_shape;
    struct json *frames = json_new_array();
    if (translation->events)
        translation->events->failed(&exchange->answer, &told, frames);
    else
        json_push(frames, (shape ? shape : http_error_body)(&told));
    send_frames(exchange, frames);
    end_stream(exchange);
}

static void fail_exchange(struct exchange *exchange, const struct err *err)
{
    const struct translation *translation = exchange->translation;
    bool streams_overflow =
        exchange->stream && translation->events && translation->events->streams_overflow;
    if (exchange->headers_sent || (streams_overflow && err->code == ERR_CONTEXT_LENGTH)) {
        fail_stream(exchange, err);
    } else if (err->code == ERR_OVERLOADED && translation->overloaded && !exchange->stream) {
        http_reply_json(exchange->call, 200, translation->overloaded(&exchange->answer, err));
    } else {
        /* OpenAI's SDKs retry every 5xx unless told that it cannot help. */
        if (err->code == ERR_MODEL_FAILED)
            http_add_header(exchange->call, "X-Should-Retry", "false");
        http_fail(exchange->call, err);
    }
    exchange_free(exchange);
}

static void send_ending(struct exchange *exchange)
{
    const struct translation *translation = exchange->translation;
    struct json *frames = json_new_array();
    begin_stream(exchange);
    if (translation->events) {
        events_advance(translation->events, &exchange->answer, true, frames);
        translation->events->ended(&exchange->answer, frames);
    } else if (translation->ending) {
        translation->ending(&exchange->answer, frames);
    } else {
        json_push(frames, translation->whole(&exchange->answer));
    }
    JSON_EACH (frame, frames)
        send_frame(exchange, json_next(frame)
                                 ? json_copy(frame)
                                 : retrieval_report(&exchange->retrieval, json_copy(frame)));
    json_free(frames);
    end_stream(exchange);
}

/* On any thread. */
static struct json *build_reply(void *context)
{
    struct exchange *exchange = context;
    struct json *reply = exchange->translation->whole(&exchange->answer);
    answer_release(&exchange->answer);
    return retrieval_report(&exchange->retrieval, reply);
}

static void finish_exchange(struct exchange *exchange)
{
    struct answer *answer = &exchange->answer;
    answer->total_ms = (monotonic_us() - exchange->started_us) / 1000.0;
    access_note_outcome(exchange->call, NULL);
    if (exchange->stream) {
        send_ending(exchange);
        exchange_free(exchange);
    } else {
        http_reply_built(exchange->call, answer->n_logprobs * LOGPROB_BYTES, build_reply,
                         exchange_free, exchange);
    }
}

static void receive(void *context, const struct result *result);

static void start_task(struct exchange *exchange, const struct model *model)
{
    struct answer *answer = &exchange->answer;
    struct task *task = &exchange->list.tasks[exchange->n_started++];
    exchange->first_choice = answer->n_choices;
    answer_add_choices(answer, task->kind == TASK_EMBED ? task->n_inputs : (size_t)task->n_choices,
                       task->n_logprobs >= 0);
    struct err err;
    struct metering_request request = {exchange->call, model, answer->id, &exchange->retrieval,
                                       exchange->is_excluded[exchange->n_started - 1]};
    exchange->run = metering_start(request, task, (struct sink){receive, exchange}, &err);
    if (!exchange->run)
        fail_exchange(exchange, &err);
}

/* While the last task ran, the key may have been revoked, or the model removed. */
static void start_next_task(struct exchange *exchange)
{
    struct err err;
    const struct model *model = NULL;
    if (http_still_authorised(exchange->call))
        model = models_resolve_any(exchange->answer.model, http_caller(exchange->call), &err);
    else
        err_set(&err, ERR_UNAUTHORIZED, "the key stopped being valid during this request");
    if (model)
        start_task(exchange, model);
    else
        fail_exchange(exchange, &err);
}

static void send_piece(struct exchange *exchange, struct choice *choice)
{
    const struct translation *translation = exchange->translation;
    /* A frame with no text and no finish reason trips an assertion in Refact. */
    if (!parts_have_news(&choice->parts) && !json_first(choice->logprobs))
        return;
    begin_stream(exchange);
    if (translation->events) {
        struct json *frames = json_new_array();
        events_advance(translation->events, &exchange->answer, false, frames);
        send_frames(exchange, frames);
    } else {
        struct json *frame = translation->piece(&exchange->answer, choice);
        if (frame)
            send_frame(exchange, frame);
    }
    choice_mark_sent(choice);
}

/* A worker counts the inputs of its own part of a batch. */
static void fail_task(struct exchange *exchange, struct err err)
{
    if (exchange->translation->vector && exchange->first_choice > 0)
        err_prefix(&err, "after the first %zu inputs", exchange->first_choice);
    fail_exchange(exchange, &err);
}

static void receive(void *context, const struct result *result)
{
    struct exchange *exchange = context;
    struct choice *choice = answer_add(&exchange->answer, exchange->first_choice, result);
    if (result_is_last(result))
        exchange->run = NULL;

    if (result->type == RESULT_ERROR)
        fail_task(exchange, *result->error);
    else if (result->type == RESULT_DONE && exchange->n_started < exchange->list.n_tasks)
        start_next_task(exchange);
    else if (result->type == RESULT_DONE)
        finish_exchange(exchange);
    else if (exchange->stream && result->type == RESULT_ACCEPTED)
        begin_stream(exchange);
    else if (exchange->stream && choice)
        send_piece(exchange, choice);
    else if (choice && result->type == RESULT_VECTOR && exchange->translation->vector)
        choice_print_vector(choice,
                            exchange->translation->vector(&exchange->answer, choice->index));
}

static void label_answer(struct exchange *exchange)
{
    struct answer *answer = &exchange->answer;
    const struct translation *translation = exchange->translation;
    const char *prefix = translation->id_prefix ? translation->id_prefix : "req";
    char digits[25];
    random_hex(digits, sizeof(digits));
    snprintf(answer->id, sizeof(answer->id), "%s%s%s", prefix,
             str_ends_with(prefix, "_") ? "" : "-", digits);
    const struct adapter *adapter = exchange->adapter;
    STR_COPY(answer->model, adapters_served_name(exchange->model->name, adapter).text);
    if (adapter)
        http_add_header(exchange->call, "X-Kennel-Adapter", adapter->name);
    answer->context = exchange->model->context;
    answer->created_ms = wall_ms();
    answer->models_version = models_version();
    http_add_header(exchange->call, "X-Request-Id", answer->id);
    if (translation->id_header)
        http_add_header(exchange->call, translation->id_header, answer->id);
    answer->call_prefix = translation->call_prefix;
    answer->hides_reasoning = exchange->list.hides_reasoning;
}

static int choose_model(struct exchange *exchange, struct err *err)
{
    const struct json *body = exchange->answer.request;
    enum task_kind kind = exchange->list.tasks[0].kind;
    enum role role = kind == TASK_EMBED                           ? ROLE_EMBEDDING
                     : kind == TASK_CHAT || kind == TASK_TEMPLATE ? ROLE_CHAT
                     : edit_format_of(exchange->list.tasks)       ? ROLE_EDIT
                                                                  : ROLE_COMPLETION;
    const char *name = NULL;
    if (json_read_str(body, "model", &name, err) < 0)
        return -1;
    const struct caller *caller = http_caller(exchange->call);
    exchange->model = kind == TASK_TOKENIZE
                          ? models_resolve_any(name, caller, err)
                          : models_resolve(name, role, caller, &exchange->adapter, err);
    if (!exchange->model || kind != TASK_EMBED)
        return exchange->model ? 0 : -1;
    /* An endpoint's size is known only once it has passed its test batch. */
    int most = models_card(exchange->model)->shape.n_embedding, dimensions = 0;
    return json_read_int(body, "dimensions", 1, most ? most : INT32_MAX, &dimensions, err);
}

/* On any thread. Ollama has its sampling in "options". */
static void read_body(void *context)
{
    struct exchange *exchange = context;
    const struct translation *translation = exchange->translation;
    const struct json *body = exchange->answer.request;
    struct err err;
    if (unsupported_check(body, translation->api, &err) < 0 ||
        unsupported_check(json_get(body, "options"), translation->api, &err) < 0 ||
        translation->read(body, &exchange->list, &err) < 0)
        exchange->refusal = xmemdup(&err, sizeof err);
    else if (exchange->list.tasks[0].kind == TASK_EMBED)
        task_list_split_batch(&exchange->list);
    exchange->is_excluded = xcalloc(exchange->list.n_tasks + 1, sizeof(bool));
    for (size_t i = 0; !exchange->refusal && i < exchange->list.n_tasks; i++)
        exchange->is_excluded[i] = !screen_task(exchange->exclusions, &exchange->list.tasks[i]);
}

static void begin_tasks(void *context)
{
    struct exchange *exchange = context;
    const struct translation *translation = exchange->translation;
    struct http_call *call = exchange->call;
    struct err err;
    if (exchange->refusal ||
        retrieval_read(exchange->answer.request, &exchange->retrieval, &err) < 0 ||
        choose_model(exchange, &err) < 0 ||
        task_list_check_size(&exchange->list, exchange->model->context, &err) < 0) {
        fail_exchange(exchange, exchange->refusal ? exchange->refusal : &err);
        return;
    }
    label_answer(exchange);
    for (size_t i = 0; i < exchange->list.n_tasks; i++)
        adapters_apply(exchange->adapter, &exchange->list.tasks[i]);
    exchange->stream = exchange->list.tasks[0].stream;
    if (exchange->stream)
        timer_start(&exchange->silence, MAX(translation->headers_wait_ms, EXCHANGE_SILENCE_MS),
                    keep_alive, exchange);
    http_on_close(call, exchange_free, exchange);
    start_task(exchange, exchange->model);
}

void exchange_serve(struct http_call *call, const struct translation *translation)
{
    const struct json *body = exchange_body(call);
    if (!body)
        return;
    struct exchange exchange = {call, translation, .exclusions = json_copy(exclusions_list()),
                                .answer.request = body, .started_us = monotonic_us()};
    http_work(call, read_body, begin_tasks, xmemdup(&exchange, sizeof exchange));
}

void exchange_serve_route(struct http_call *call)
{
    exchange_serve(call, http_route(call)->data);
}

const struct json *exchange_body(struct http_call *call)
{
    struct err err;
    const struct json *body = http_json(call, &err);
    if (!body)
        http_fail(call, &err);
    return body;
}
