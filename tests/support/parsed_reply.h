/* What the reply parser makes of a text, as one string: reasoning in ‹›, and calls as «name args».
 */
#pragma once

#include "lib/prompt/chat/reply_parser.h"

/* {0} is empty. Release `text`. */
struct parsed_reply {
    struct buf text;
    enum result_type last;
    int n_calls, n_call_pieces;
};

/* Aborts on results that break their contract. */
void parsed_reply_drain(struct parsed_reply *reply, struct reply_parser *parser);
/* Ends the parser, and adds the finish reason after a bar unless it is "end". */
void parsed_reply_end(struct parsed_reply *reply, struct reply_parser *parser,
                      enum finish_reason reason);
/* All of that for a text fed `step` bytes at a time. The caller frees it. */
char *parsed_reply_of(const struct task *task, struct reply_form form, const char *text,
                      size_t step);
