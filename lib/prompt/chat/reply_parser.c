#include "lib/prompt/chat/reply_parser.h"

#include "lib/prompt/chat/call_scan.h"

/* Fewer bytes of a call's opener, at the end of a reply that was cut, are as likely to be text. */
#define TELLING_OPENER_BYTES 3
#define MAX_HEADER_BYTES 512

enum place { AT_START, AT_HEADER, IN_REASONING, IN_ANSWER, IN_CALL };

struct reply_piece {
    enum result_type type;
    int call;
    const char *name;
    struct buf text;
};

struct reply_parser {
    const struct task *task;
    const struct call_syntax *syntax;     /* NULL if it may not call */
    const struct chat_format *channelled; /* the format, if its messages have headers */
    struct wrap reasoning;
    int max_calls, n_calls;
    bool calls_lead; /* after some answer, what looks like a call is a part of that answer */

    enum place place;
    struct buf held;
    bool after_mark; /* white space is dropped here */
    bool has_answer, ended;
    bool is_cut; /* it ended against the model's will */

    bool call_is_open, call_is_trusted;
    size_t n_call_bytes_sent;

    struct reply_piece *pieces;
    size_t n_pieces;
};

static void emit(struct reply_parser *parser, enum result_type type, const char *name,
                 struct span text)
{
    if (text.len == 0)
        return;
    int call = type == RESULT_CALL ? parser->n_calls : 0;
    struct reply_piece *last = parser->n_pieces ? &parser->pieces[parser->n_pieces - 1] : NULL;
    if (!last || last->type != type || last->call != call) {
        last = ARRAY_PUSH(parser->pieces, parser->n_pieces);
        *last = (struct reply_piece){type, call, .name = name};
    }
    buf_add(&last->text, text.text, text.len);
}

/* Lets the first `len` held bytes go as answer or reasoning. */
static void release(struct reply_parser *parser, enum result_type type, size_t len)
{
    struct span text = span_head(span_of_buf(&parser->held), len);
    emit(parser, type, NULL, text);
    parser->has_answer |= type == RESULT_TEXT && len > 0;
    parser->after_mark &= len == 0;
    buf_consume(&parser->held, len);
}

static void pass_mark(struct reply_parser *parser, size_t len, enum place next)
{
    buf_consume(&parser->held, len);
    parser->after_mark = true;
    parser->place = next;
}

/* Llama 3 puts a semicolon between calls. */
static struct span held_text(struct reply_parser *parser)
{
    bool between_calls = parser->n_calls > 0 && call_syntax_is_bare(parser->syntax);
    if (parser->after_mark)
        buf_consume(&parser->held,
                    strspn(buf_str(&parser->held), between_calls ? " \t\r\n;" : " \t\r\n"));
    return span_of_buf(&parser->held);
}

static size_t before_space(struct span text, size_t end)
{
    while (end > 0 && json_text_skip_space((struct span){text.text + end - 1, 1}).len == 0)
        end--;
    return end;
}

/* Each step returns whether it has moved to another place. */
static bool step_at_start(struct reply_parser *parser)
{
    struct span held = span_of_buf(&parser->held), rest = json_text_skip_space(held);
    struct span opener = span_of(parser->reasoning.before);
    if (span_starts_with(rest, opener))
        pass_mark(parser, held.len - rest.len + opener.len, IN_REASONING);
    else if (parser->ended || !span_starts_with(opener, rest))
        parser->place = IN_ANSWER;
    return parser->place != AT_START;
}

/* A call's recipient may stand on either side of its channel, and its type is spelt in several
 * ways. The header is respelt as the format writes it. */
static void respell_call(struct reply_parser *parser, struct span recipient, size_t header_len)
{
    const struct call_syntax *syntax = parser->channelled->call;
    struct buf text = {0};
    size_t len = MIN(span_find(recipient, span_of(" ")), span_find(recipient, span_of("<")));
    buf_printf(&text, "%.*s%s", (int)len, recipient.text, syntax->name.after);
    buf_add(&text, parser->held.data + header_len, parser->held.len - header_len);
    buf_release(&parser->held);
    parser->held = text;
}

/* Text that is no header is an answer. A call that may not be made is one too. */
static bool step_at_header(struct reply_parser *parser)
{
    const struct chat_format *format = parser->channelled;
    struct span held = span_head(span_of_buf(&parser->held), MAX_HEADER_BYTES);
    struct span end = span_of(format->channels->header_end);
    struct span header = span_head(held, span_find(held, end));
    if (header.len == held.len) {
        if (held.len < MAX_HEADER_BYTES && !parser->ended)
            return false;
        bool has_begun = span_holds(held, "<|") || (parser->is_cut && span_holds(held, "to="));
        pass_mark(parser, has_begun && held.len < MAX_HEADER_BYTES ? held.len : 0, IN_ANSWER);
        return true;
    }
    size_t to = span_find(header, span_trim(span_of(format->call->outer.before)));
    if (to < header.len) {
        respell_call(parser, span_from(header, to), header.len + end.len);
        parser->place = parser->n_calls < parser->max_calls ? IN_CALL : IN_ANSWER;
    } else {
        pass_mark(parser, header.len + end.len,
                  span_holds(header, parser->reasoning.before) ? IN_REASONING : IN_ANSWER);
    }
    return true;
}

/* Reasoning, or with channels any message's text, up to its closer. */
static bool step_to_closer(struct reply_parser *parser)
{
    struct span held = held_text(parser), closer = span_of(parser->reasoning.after);
    size_t at = span_find(held, closer);
    bool found = at < held.len;
    if (!found && !parser->ended)
        at -= span_overlap(held, closer);
    size_t len = before_space(held, at);
    release(parser, parser->place == IN_REASONING ? RESULT_REASONING : RESULT_TEXT, len);
    if (found)
        pass_mark(parser, at - len + closer.len, parser->channelled ? AT_HEADER : IN_ANSWER);
    return found;
}

/* Where a call starts, or else where one might once there is more text. */
static size_t find_opener(const struct reply_parser *parser, struct span held, bool *found)
{
    size_t whole = held.len, begun = held.len;
    struct span openers[CALL_MAX_OPENERS];
    for (size_t i = parser->syntax ? call_openers(parser->syntax, openers) : 0; i-- > 0;) {
        whole = MIN(whole, span_find(held, openers[i]));
        begun = MIN(begun, held.len - span_overlap(held, openers[i]));
    }
    if (parser->is_cut && whole == held.len && held.len - begun >= TELLING_OPENER_BYTES)
        whole = begun;
    *found = whole < held.len;
    return *found || parser->ended ? whole : begun;
}

/* White space before a call stays held with it, in case that turns out to be text. */
static bool step_in_answer(struct reply_parser *parser)
{
    if (parser->channelled)
        return step_to_closer(parser);
    struct span held = held_text(parser);
    bool found;
    size_t len = before_space(held, find_opener(parser, held, &found));
    bool may_call = parser->n_calls < parser->max_calls &&
                    !(parser->calls_lead && (parser->has_answer || len > 0));
    found &= may_call;
    release(parser, RESULT_TEXT, found || (may_call && !parser->ended) ? len : held.len);
    if (found)
        parser->place = IN_CALL;
    return found;
}

static bool is_object(const struct buf *text)
{
    struct json *value = json_text_parse(span_of_buf(text));
    bool is = json_type(value) == JSON_OBJECT;
    json_free(value);
    return is;
}

static void send_arguments(struct reply_parser *parser, const struct call_scan *scan)
{
    if (!scan->tool)
        BUG("a call has arguments to send, and no tool");
    emit(parser, RESULT_CALL, parser->n_call_bytes_sent ? NULL : scan->tool->name,
         span_from(span_of_buf(&scan->arguments), parser->n_call_bytes_sent));
    parser->n_call_bytes_sent = scan->arguments.len;
}

/* Bare JSON may be an answer until it has named a tool. */
static bool is_cut_call(const struct reply_parser *parser, const struct call_scan *scan,
                        size_t start)
{
    struct span text = span_from(span_of_buf(&parser->held), start), openers[CALL_MAX_OPENERS];
    if (!parser->is_cut)
        return false;
    if (call_syntax_is_bare(parser->syntax))
        return scan->verdict == CALL_PARTIAL &&
               (scan->tool || parser->task->tool_choice != TOOL_CHOICE_AUTO);
    call_openers(parser->syntax, openers);
    return scan->verdict == CALL_PARTIAL || span_starts_with(openers[0], text);
}

static void leave_call(struct reply_parser *parser, const struct call_scan *scan, size_t start)
{
    bool is_whole = scan->verdict == CALL_WHOLE || scan->verdict == CALL_UNCLOSED;
    if (parser->call_is_trusted || (is_whole && is_object(&scan->arguments))) {
        send_arguments(parser, scan);
        parser->n_calls += scan->verdict != CALL_PARTIAL;
        bool took_all = scan->verdict == CALL_PARTIAL || scan->verdict == CALL_UNCLOSED;
        pass_mark(parser, took_all ? parser->held.len : start + scan->len,
                  parser->channelled ? AT_HEADER : IN_ANSWER);
    } else if (is_cut_call(parser, scan, start)) {
        pass_mark(parser, parser->held.len, IN_ANSWER);
    } else {
        release(parser, RESULT_TEXT, start + 1);
        parser->place = IN_ANSWER;
    }
    parser->call_is_open = parser->call_is_trusted = false;
    parser->n_call_bytes_sent = 0;
}

static bool step_in_call(struct reply_parser *parser)
{
    struct span text = json_text_skip_space(span_of_buf(&parser->held));
    struct call_scan scan = call_scan(parser->task, parser->syntax, text);
    bool is_over = parser->ended || scan.verdict == CALL_WHOLE || scan.verdict == CALL_MALFORMED;
    parser->call_is_open = scan.tool && scan.arguments.len > 0;
    if (is_over)
        leave_call(parser, &scan, parser->held.len - text.len);
    else if (parser->call_is_trusted)
        send_arguments(parser, &scan);
    buf_release(&scan.arguments);
    return is_over;
}

static void advance(struct reply_parser *parser)
{
    static bool (*const steps[])(struct reply_parser *) = {
        [AT_START] = step_at_start,   [AT_HEADER] = step_at_header, [IN_REASONING] = step_to_closer,
        [IN_ANSWER] = step_in_answer, [IN_CALL] = step_in_call,
    };
    while (steps[parser->place](parser))
        continue;
}

struct reply_parser *reply_parser_new(const struct task *task, const struct reply_form *form)
{
    bool may_call = task_may_call(task);
    bool single = task->single_call || task->tool_choice == TOOL_CHOICE_NAMED;
    bool has_channels = form->format && form->format->channels;
    if (!may_call && !form->may_reason && !has_channels)
        return NULL;
    struct reply_parser *parser = xmalloc(sizeof *parser);
    *parser = (struct reply_parser){
        .task = task,
        .syntax = may_call ? form->call : NULL,
        .channelled = has_channels ? form->format : NULL,
        .reasoning = chat_format_reasoning_marks(form->format),
        .max_calls = !may_call ? 0
                     : single  ? 1
                               : TASK_MAX_CALLS,
        .calls_lead =
            (may_call && call_syntax_is_bare(form->call)) || task->response_format != RESPONSE_TEXT,
        .place = !form->may_reason ? IN_ANSWER
                 : has_channels    ? AT_HEADER
                                   : AT_START,
    };
    reply_parser_feed(parser, span_of(form->opening));
    return parser;
}

void reply_parser_free(struct reply_parser *parser)
{
    if (!parser)
        return;
    for (size_t i = 0; i < parser->n_pieces; i++)
        buf_release(&parser->pieces[i].text);
    free(parser->pieces);
    buf_release(&parser->held);
    free(parser);
}

void reply_parser_feed(struct reply_parser *parser, struct span text)
{
    buf_add(&parser->held, text.text, text.len);
    advance(parser);
}

enum finish_reason reply_parser_end(struct reply_parser *parser, enum finish_reason reason)
{
    parser->ended = true;
    parser->is_cut = reason != FINISH_END;
    advance(parser);
    bool called = parser->n_calls > 0 && reason == FINISH_END;
    return called || reply_parser_is_full(parser) ? FINISH_CALLS : reason;
}

void reply_parser_drain(struct reply_parser *parser, result_fn *receive, void *context)
{
    for (size_t i = 0; i < parser->n_pieces; i++) {
        struct reply_piece *piece = &parser->pieces[i];
        receive(context, &(struct result){piece->type, .text = buf_str(&piece->text),
                                          .call = piece->call, .name = piece->name});
        buf_release(&piece->text);
    }
    parser->n_pieces = 0;
}

bool reply_parser_is_reasoning(const struct reply_parser *parser)
{
    return parser->place == IN_REASONING;
}

bool reply_parser_is_full(const struct reply_parser *parser)
{
    return parser->n_calls > 0 && parser->n_calls == parser->max_calls;
}

struct span reply_parser_open_call(const struct reply_parser *parser)
{
    return parser->call_is_open ? json_text_skip_space(span_of_buf(&parser->held)) : span_of("");
}

void reply_parser_trust_call(struct reply_parser *parser)
{
    if (!parser->call_is_open || parser->call_is_trusted)
        return;
    parser->call_is_trusted = true;
    advance(parser);
}
