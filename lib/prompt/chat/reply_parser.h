/* Parts a chat's reply into reasoning, answer and tool calls, with the same outcome however the
 * text is split. A call is held until it is known to be whole and valid, and otherwise comes out as
 * text. Only marks, the white space around them, and a call that a limit has cut are dropped. */
#pragma once

#include "lib/prompt/prompt.h"
#include "lib/prompt/text.h"
#include "lib/worker/result.h"

struct reply_parser;

/* The task must outlive it. It starts with the form's opening. NULL where the reply is all answer.
 */
struct reply_parser *reply_parser_new(const struct task *task, const struct reply_form *form);
void reply_parser_free(struct reply_parser *parser);

void reply_parser_feed(struct reply_parser *parser, struct span text);
/* Lets go of what is held. Returns `reason`, or FINISH_CALLS where that says more. */
enum finish_reason reply_parser_end(struct reply_parser *parser, enum finish_reason reason);
/* Hands over the TEXT, REASONING and CALL results since the last time, each with index 0. */
void reply_parser_drain(struct reply_parser *parser, result_fn *receive, void *context);

bool reply_parser_is_reasoning(const struct reply_parser *parser);
/* Whether the reply has as many whole calls as it may. */
bool reply_parser_is_full(const struct reply_parser *parser);

/* The text of the call under way, once it has reached its arguments; else empty. Valid until the
 * parser is next fed. */
struct span reply_parser_open_call(const struct reply_parser *parser);
/* Promises that a grammar keeps the open call valid, so its pieces need not wait for its end. */
void reply_parser_trust_call(struct reply_parser *parser);
