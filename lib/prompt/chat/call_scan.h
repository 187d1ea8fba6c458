/* Reads one tool call from the start of a model's text. More text never changes a verdict other
 * than CALL_PARTIAL, and only ever adds to `arguments`. */
#pragma once

#include "lib/prompt/chat_format.h"
#include "lib/prompt/json_text.h"
#include "lib/worker/task.h"

enum call_verdict {
    CALL_PARTIAL,
    CALL_UNCLOSED, /* whole but for its closing tag */
    CALL_WHOLE,
    CALL_MALFORMED,
};

struct call_scan {
    enum call_verdict verdict;
    const struct tool *tool; /* once it is named; a name that the task lacks is malformed */
    struct buf arguments;    /* JSON text, as far as it is certain; release it */
    size_t len;              /* how much of the text has been read */
};

/* The text starts with one of the syntax's openers. Only the arguments' outline is checked. */
struct call_scan call_scan(const struct task *task, const struct call_syntax *syntax,
                           struct span text);

#define CALL_MAX_OPENERS 2
/* Gives what a call may start with, its proper opener first, and returns how many. */
size_t call_openers(const struct call_syntax *syntax, struct span openers[CALL_MAX_OPENERS]);
