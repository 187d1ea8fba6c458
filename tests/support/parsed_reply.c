#include "tests/support/parsed_reply.h"

static void close_part(struct parsed_reply *reply)
{
    buf_add_str(&reply->text, reply->last == RESULT_CALL        ? "»"
                              : reply->last == RESULT_REASONING ? "›"
                                                                : "");
}

static void add_result(void *context, const struct result *result)
{
    struct parsed_reply *reply = context;
    bool is_call = result->type == RESULT_CALL;
    reply->n_calls += result->name != NULL;
    reply->n_call_pieces += is_call;
    if (!*result->text || (is_call && (result->call != reply->n_calls - 1 ||
                                       (!result->name && reply->last != RESULT_CALL))))
        BUG("a piece of the reply is empty or out of order");
    if (result->type != reply->last || result->name) {
        close_part(reply);
        if (is_call)
            buf_printf(&reply->text, "«%s ", result->name);
        buf_add_str(&reply->text, result->type == RESULT_REASONING ? "‹" : "");
    }
    buf_add_str(&reply->text, result->text);
    reply->last = result->type;
}

void parsed_reply_drain(struct parsed_reply *reply, struct reply_parser *parser)
{
    reply_parser_drain(parser, add_result, reply);
}

void parsed_reply_end(struct parsed_reply *reply, struct reply_parser *parser,
                      enum finish_reason reason)
{
    reason = reply_parser_end(parser, reason);
    parsed_reply_drain(reply, parser);
    close_part(reply);
    if (reason != FINISH_END)
        buf_printf(&reply->text, "|%s", finish_reason_name(reason));
}

char *parsed_reply_of(const struct task *task, struct reply_form form, const char *text,
                      size_t step)
{
    struct parsed_reply reply = {0};
    struct reply_parser *parser = reply_parser_new(task, &form);
    if (!parser)
        return xstrdup(text);
    for (struct span rest = span_of(text); rest.len > 0; rest = span_from(rest, step)) {
        reply_parser_feed(parser, span_head(rest, step));
        parsed_reply_drain(&reply, parser);
    }
    parsed_reply_end(&reply, parser, FINISH_END);
    reply_parser_free(parser);
    return buf_detach(&reply.text);
}
