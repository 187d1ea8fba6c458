#include "inference/upstream/choice.h"

#include <limits.h>

#include "lib/prompt/text.h"

#define THINK_OPEN "<think>"
#define THINK_CLOSE "</think>"
#define BLANKS " \t\r\n"
#define MAX_LEADING_BLANKS 64

void relayed_choice_init(struct relayed_choice *choice, const struct task *task,
                         const struct target *target, struct choice_sink sink)
{
    bool may_think = task->kind == TASK_CHAT && task->n_logprobs < 0;
    *choice =
        (struct relayed_choice){.task = task,
                                .sink = sink,
                                .limits.max_tokens = task->max_tokens || task->echo ? INT_MAX : 0,
                                .part = may_think ? TEXT_UNDECIDED : TEXT_ANSWER};
    choice->text_is_call = forced_call_applies(task, target) && task->max_tokens != 0;
    choice->filter = filter_new(task, &choice->limits);
}

void relayed_choice_heal(struct relayed_choice *choice, const char *healed)
{
    filter_free(choice->filter);
    str_assign(&choice->limits.healed, *healed ? healed : NULL);
    choice->filter = filter_new(choice->task, &choice->limits);
}

void relayed_choice_release(struct relayed_choice *choice)
{
    filter_free(choice->filter);
    prompt_release(&choice->limits);
    streamed_calls_release(&choice->calls);
    buf_release(&choice->undecided);
}

static void emit(const struct relayed_choice *choice, struct result result)
{
    result.index = choice->sink.index;
    choice->sink.receive(choice->sink.context, &result);
}

static void emit_text(const struct relayed_choice *choice, enum result_type type, const char *text)
{
    if (!str_empty(text) && choice->limits.max_tokens > 0)
        emit(choice, (struct result){type, .text = text});
}

static void add_answer(struct relayed_choice *choice, const char *text, int64_t now_ms)
{
    if (*text)
        filter_feed(choice->filter, (struct piece){.text = text, .len = strlen(text)}, now_ms);
    emit_text(choice, RESULT_TEXT, filter_take(choice->filter));
}

static void seek_opening(struct relayed_choice *choice)
{
    struct buf *held = &choice->undecided;
    size_t n_blanks = strspn(buf_str(held), BLANKS);
    const char *text = buf_str(held) + n_blanks;
    if (str_starts_with(text, THINK_OPEN)) {
        choice->part = TEXT_THOUGHT;
        buf_consume(held, n_blanks + strlen(THINK_OPEN));
    } else if (!str_starts_with(THINK_OPEN, text) || n_blanks > MAX_LEADING_BLANKS) {
        choice->part = TEXT_ANSWER;
    }
}

static void seek_closing(struct relayed_choice *choice)
{
    struct span held = span_of_buf(&choice->undecided), tag = span_of(THINK_CLOSE);
    size_t at = span_find(held, tag), len = at < held.len ? at : held.len - span_overlap(held, tag);
    char *thought = span_copy(span_head(held, len));
    emit_text(choice, RESULT_REASONING, thought);
    free(thought);
    choice->n_reasoning_pieces++;
    if (at < held.len)
        choice->part = TEXT_AFTER_THOUGHT;
    buf_consume(&choice->undecided, at < held.len ? at + tag.len : len);
}

static void add_content(struct relayed_choice *choice, const char *text, int64_t now_ms)
{
    struct buf *held = &choice->undecided;
    buf_add_str(held, text);
    if (choice->part == TEXT_UNDECIDED)
        seek_opening(choice);
    if (choice->part == TEXT_THOUGHT)
        seek_closing(choice);
    if (choice->part == TEXT_AFTER_THOUGHT) {
        buf_consume(held, strspn(buf_str(held), "\r\n"));
        choice->part = held->len ? TEXT_ANSWER : TEXT_AFTER_THOUGHT;
    }
    if (choice->part == TEXT_ANSWER) {
        add_answer(choice, buf_str(held), now_ms);
        buf_truncate(held, 0);
    }
}

static struct json *add_token(struct json *list, const char *token, const struct json *logprob)
{
    struct json *entry = json_push_object(list);
    json_set_str(entry, "token", token);
    struct json *bytes = json_set_array(entry, "bytes");
    for (const char *at = token; *at; at++)
        json_push(bytes, json_new_int((unsigned char)*at));
    json_set(entry, "logprob", json_type(logprob) == JSON_NUMBER ? json_copy(logprob) : NULL);
    return entry;
}

static struct json *add_described_token(struct json *list, const struct json *described)
{
    struct json *entry =
        add_token(list, json_str(described, "token", ""), json_get(described, "logprob"));
    json_set_int(entry, "id", json_int(described, "id", -1));
    return entry;
}

/* Reads chat's list of objects, and the parallel lists of OpenAI's completions. */
static struct json *read_logprobs(const struct json *given, int n_rivals)
{
    struct json *list = json_new_array();
    JSON_EACH (token, json_get(given, "content")) {
        struct json *top = json_set_array(add_described_token(list, token), "top");
        JSON_EACH (rival, json_get(token, "top_logprobs"))
            if ((int)json_count(top) < n_rivals)
                add_described_token(top, rival);
    }
    const struct json *logprob = json_first(json_get(given, "token_logprobs"));
    const struct json *rivals = json_first(json_get(given, "top_logprobs"));
    JSON_EACH (token, json_get(given, "tokens")) {
        struct json *top = json_set_array(add_token(list, json_as_str(token, ""), logprob), "top");
        JSON_EACH (rival, json_type(rivals) == JSON_OBJECT ? rivals : NULL)
            if ((int)json_count(top) < n_rivals)
                add_token(top, json_key(rival), rival);
        logprob = logprob ? json_next(logprob) : NULL;
        rivals = rivals ? json_next(rivals) : NULL;
    }
    return list;
}

/* Text with log-probabilities, and an echoed prompt, go on untouched. */
static void add_exact(struct relayed_choice *choice, const char *text, const struct json *given)
{
    struct json *logprobs = read_logprobs(given, choice->task->n_logprobs);
    if ((*text || json_first(logprobs)) && choice->limits.max_tokens > 0)
        emit(choice, (struct result){RESULT_TEXT, .text = text,
                                     .logprobs = json_first(logprobs) ? logprobs : NULL});
    json_free(logprobs);
}

static int add_calls(struct relayed_choice *choice, const struct json *calls, struct err *err)
{
    if (choice->limits.max_tokens == 0)
        return 0;
    /* TGI has sent one call in place of the list. */
    if (json_type(calls) == JSON_OBJECT)
        return streamed_calls_add(&choice->calls, calls, &choice->sink, err);
    JSON_EACH (call, calls)
        if (streamed_calls_add(&choice->calls, call, &choice->sink, err) < 0)
            return -1;
    return 0;
}

/* `stop` is the stop string, where the server has named one. */
static int finish(struct relayed_choice *choice, bool at_limit, const char *stop, struct err *err)
{
    if (choice->text_is_call) {
        if (forced_call_end(&choice->undecided, &choice->calls, &choice->sink, err) < 0)
            return -1;
    } else if (choice->part == TEXT_THOUGHT) {
        emit_text(choice, RESULT_REASONING, buf_str(&choice->undecided));
    } else {
        add_answer(choice, buf_str(&choice->undecided), 0);
    }
    if (!at_limit)
        filter_feed(choice->filter, (struct piece){"", .is_control = true, .is_end = true}, 0);
    filter_cut_off(choice->filter);
    emit_text(choice, RESULT_TEXT, filter_take(choice->filter));
    if (streamed_calls_end(&choice->calls, &choice->sink, err) < 0)
        return -1;
    struct result end = {RESULT_FINISH, .reason = filter_reason(choice->filter),
                         .text = filter_stop(choice->filter)};
    if (end.reason == FINISH_END && choice->calls.count)
        end.reason = FINISH_CALLS;
    else if (end.reason == FINISH_END && stop)
        end = (struct result){RESULT_FINISH, .reason = FINISH_STOP, .text = stop};
    choice->finished = true;
    emit(choice, end);
    return 0;
}

int relayed_choice_add(struct relayed_choice *choice, const struct json *piece, int64_t now_ms,
                       struct err *err)
{
    if (choice->finished)
        return 0;
    const struct json *delta = json_get(piece, json_get(piece, "delta") ? "delta" : "message");
    const char *text = json_str(delta, "content", json_str(piece, "text", ""));
    const char *thought = json_str(delta, "reasoning_content", json_str(delta, "reasoning", ""));
    const char *reason = json_str(piece, "finish_reason", "");
    choice->n_pieces += *text || *thought || json_first(json_get(delta, "tool_calls"));
    choice->n_reasoning_pieces += *thought != '\0';
    if (choice->task->kind == TASK_CHAT)
        emit_text(choice, RESULT_REASONING, thought);
    if (choice->text_is_call) {
        if (forced_call_add(choice->task, text, &choice->undecided, &choice->calls, &choice->sink,
                            err) < 0)
            return -1;
    } else if (choice->task->n_logprobs >= 0 || choice->task->echo) {
        add_exact(choice, text, json_get(piece, "logprobs"));
    } else {
        add_content(choice, *text ? text : json_str(delta, "refusal", ""), now_ms);
    }
    if (choice->task->kind == TASK_CHAT &&
        add_calls(choice, json_get(delta, "tool_calls"), err) < 0)
        return -1;
    choice->cut_short =
        !*reason && choice->limits.max_tokens > 0 && filter_finished(choice->filter);
    if (!*reason && !choice->cut_short)
        return 0;
    return finish(choice, str_eq(reason, "length"), json_str(piece, "stop_reason", NULL), err);
}

int relayed_choice_end(struct relayed_choice *choice, struct err *err)
{
    return choice->finished ? 0 : finish(choice, false, NULL, err);
}
