/* The grammars of a chat's reply, as GBNF whose first rule is "root". */
#pragma once

#include "lib/prompt/prompt.h"

/* Appends the grammar of all that follows any reasoning, or nothing if the reply is free. A
 * response schema outside the subset is refused; a tool's is loosened. */
int reply_grammar_write(const struct task *task, const struct reply_form *form, struct buf *out,
                        struct err *err);
/* Appends the grammar of one well-formed call, of any tool and with any arguments. */
void reply_grammar_write_any_call(const struct call_syntax *syntax, struct buf *out);
