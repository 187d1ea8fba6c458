#include "inference/reply.h"

#include "lib/common/clock.h"

/* A long reply's log-probabilities would take more memory than is planned. */
#define MAX_HELD_LOGPROBS 32

struct reply reply_new(struct outbox *outbox, struct lease lease, int index,
                       const struct task *task, const struct prompt *prompt)
{
    return (struct reply){outbox,
                          lease,
                          index,
                          task,
                          .filter = filter_new(task, prompt),
                          .parser = reply_parser_new(task, &prompt->form)};
}

void reply_release(struct reply *reply)
{
    for (size_t i = 0; i < reply->n_held; i++)
        json_free(reply->held[i].entry);
    free(reply->held);
    buf_release(&reply->unsent);
    filter_free(reply->filter);
    reply_parser_free(reply->parser);
    *reply = (struct reply){0};
}

static void take_released(struct reply *reply)
{
    const char *text = filter_take(reply->filter);
    if (reply->parser)
        reply_parser_feed(reply->parser, span_of(text));
    else
        buf_add_str(&reply->unsent, text);
    reply->n_bytes_released += strlen(text);
}

void reply_add(struct reply *reply, struct piece piece, struct json *logprob)
{
    reply->n_reasoning_tokens += reply->parser && reply_parser_is_reasoning(reply->parser);
    filter_feed(reply->filter, piece, monotonic_ms());
    take_released(reply);
    if (reply->parser && reply_parser_is_full(reply->parser))
        filter_cut_off(reply->filter);
    if (filter_finished(reply->filter) && filter_reason(reply->filter) == FINISH_END)
        json_free(logprob);
    else if (logprob)
        *ARRAY_PUSH(reply->held, reply->n_held) =
            (struct held_logprob){logprob, reply->n_bytes_fed};
    reply->n_bytes_fed += piece.is_control ? 0 : piece.len;
}

bool reply_is_parsed(const struct reply *reply)
{
    return reply->parser && !filter_finished(reply->filter) && !filter_holds_text(reply->filter);
}

/* A token's entry leaves with the first byte of its text, so none tells of a stop string. */
static struct json *take_logprobs(struct reply *reply)
{
    bool all = filter_finished(reply->filter) && filter_reason(reply->filter) != FINISH_STOP;
    size_t count = 0;
    while (count < reply->n_held && (all || reply->held[count].offset < reply->n_bytes_released))
        count++;
    if (count == 0)
        return NULL;
    struct json *entries = json_new_array();
    for (size_t i = 0; i < count; i++)
        json_push(entries, reply->held[i].entry);
    reply->n_held -= count;
    memmove(reply->held, reply->held + count, reply->n_held * sizeof *reply->held);
    return entries;
}

static void send_parsed(void *context, const struct result *piece)
{
    struct reply *reply = context;
    struct result result = *piece;
    result.index = reply->index;
    result.n_generated = filter_n_tokens(reply->filter);
    outbox_add(reply->outbox, reply->lease, result, reply->task->stream);
}

void reply_send(struct reply *reply)
{
    bool finished = filter_finished(reply->filter);
    bool streamed = reply->task->stream || reply->n_held >= MAX_HELD_LOGPROBS;
    if (!finished && !streamed)
        return;
    take_released(reply);
    enum finish_reason reason = filter_reason(reply->filter);
    if (reply->parser && finished)
        reason = reply_parser_end(reply->parser, reason);
    if (reply->parser)
        reply_parser_drain(reply->parser, send_parsed, reply);
    struct json *logprobs = take_logprobs(reply);
    struct result text = {RESULT_TEXT, reply->index, buf_str(&reply->unsent), .logprobs = logprobs,
                          .n_generated = filter_n_tokens(reply->filter)};
    if (reply->unsent.len || logprobs)
        outbox_add(reply->outbox, reply->lease, text, streamed);
    json_free(logprobs);
    buf_truncate(&reply->unsent, 0);
    if (!finished)
        return;
    struct result finish = {RESULT_FINISH, reply->index, filter_stop(reply->filter),
                            .reason = reason};
    outbox_add(reply->outbox, reply->lease, finish, streamed);
}
