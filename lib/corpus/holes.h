/* The places where training and scoring ask a model to fill in a file. */
#pragma once

#include "lib/common/base.h"

/* Byte offsets, on character boundaries. The prefix is before `start`, and the suffix from `end`,
 * which is at a line's end, before its newline. */
struct hole {
    size_t start, end;
};

enum hole_kind {
    HOLE_LINE,         /* a line, after its indentation */
    HOLE_REST_OF_LINE, /* from the start of a word, or from a mark, inside a line */
    HOLE_BLOCK,        /* a line and up to 7 more that are indented at least as far */
};

/* The next number of a sequence that depends only on the first *state. */
uint64_t corpus_dice(uint64_t *state);

/* Draws a hole that starts in [from, to), on a line of 4 to 160 bytes. False if there is none. */
bool corpus_draw_hole(const char *text, size_t len, size_t from, size_t to, enum hole_kind kind,
                      uint64_t *dice, struct hole *hole);
