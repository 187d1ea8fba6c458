/* Notices text that has begun to repeat itself. */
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
