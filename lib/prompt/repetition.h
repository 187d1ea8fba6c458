/* Notices text that has begun to repeat itself, or the lines below the cursor. */
#pragma once

#include "lib/prompt/text.h"

#define REPETITION_MAX_PERIOD 512

/* {0} has seen no text. */
struct repetition {
    /* By period: how many of the last bytes equal the byte that far before them. */
    size_t run[REPETITION_MAX_PERIOD + 1];
    size_t longest;
};

/* Call it after each byte, with all the text so far. On a loop it returns true, and sets *keep to
 * the length that ends with the first copy. That is never less than text.len - `longest`, but for
 * trailing white space. */
bool repetition_add(struct repetition *repetition, struct span text, size_t *keep);

/* A shorter match with the file, such as a decorator or a `break`, may be chance. */
#define CERTAIN_REPEAT_BYTES 16

/* The last lines of a suggestion, where they equal the first lines below the cursor. */
struct echo {
    struct span below;
    bool ignores_first_indent;
    size_t start;        /* the offset of the first such line, or SIZE_MAX */
    size_t n_bytes;      /* matched so far, without indentation */
    struct span to_come; /* `below`, from the line that would match next */
};

struct echo echo_of(struct span below, bool ignores_first_indent);
/* Whether the start of a line could become the first line below. */
bool echo_may_start(const struct echo *echo, struct span line);
/* Takes each whole line that is not blank, and its offset. True once the echo is beyond chance. */
bool echo_add_line(struct echo *echo, struct span line, size_t offset);
