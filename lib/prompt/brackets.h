/* Follows brackets through code in any language, passing over strings and line comments. It has no
 * grammar and sees only a window of the file, so a string ends with its line, and indentation tells
 * which closers belong to which openers. */
#pragma once

#include "lib/prompt/text.h"

#define BRACKETS_MAX_DEPTH 64

struct opener {
    char closer;
    size_t indent; /* of its line */
};

/* {0} is the start of a file. */
struct brackets {
    struct opener open[BRACKETS_MAX_DEPTH]; /* the innermost last; deeper ones push out the first */
    size_t depth;
    size_t line_depth; /* the least depth on this line so far */
    char quote;        /* of the string that the text is in, or 0 */
    bool in_comment, escaped, past_indent;
    size_t indent;
    char recent[2]; /* the last byte, and the one before it */
};

bool brackets_is_closer(char byte);
/* Whether `byte`, if it came next, would be a closing bracket outside any string and comment. */
bool brackets_would_close(const struct brackets *brackets, char byte);
/* Whether it would end the string. */
bool brackets_would_unquote(const struct brackets *brackets, char byte);
void brackets_add(struct brackets *brackets, char byte);
void brackets_add_text(struct brackets *brackets, struct span text);

/* Whether `after`, the text that follows the cursor, already has the closer that would come next.
 * `quote` is that of the string in which `after` starts, or 0. */
bool brackets_closed_by(const struct brackets *brackets, char closer, struct span after,
                        char quote);
