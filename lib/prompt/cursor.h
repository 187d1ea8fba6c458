/* The text around a fill's cursor, as the model sees it: with LF line endings and no BOM, unless
 * the task is exact. */
#pragma once

#include "lib/prompt/text.h"
#include "lib/worker/task.h"

struct cursor {
    struct buf before; /* the prefix, then what was typed */
    size_t anchor;     /* the prefix's length */
    struct buf after;  /* the closers, then the suffix */
    size_t n_closers;
    const char *comment; /* what starts a line comment; NULL if the language is unknown */
    bool crlf;           /* the file ends its lines with CRLF, and so must a suggestion */
};

struct cursor cursor_of(const struct task *task);
void cursor_release(struct cursor *cursor);
