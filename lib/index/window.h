/* The text around a cursor, read as lines of names. */
#pragma once

#include "lib/index/gather.h"
#include "lib/index/lookup.h"

/* It points into the cursor's text. */
struct window {
    /* The whole lines nearest the cursor. Their numbers count from the cursor's line, which is 0.
     */
    struct code above, below;
    struct code typed;     /* the cursor's line up to `begun`: one line, or none */
    struct span line;      /* the cursor's line up to the cursor, without its indentation */
    struct span begun;     /* the letters of a name just before the cursor */
    struct span qualifier; /* the name before the "." that the cursor or `begun` follows */
    bool wants_member;     /* whether there is such a mark */
    struct span prefix;    /* more of the text above */
};

struct window window_read(const struct index_cursor *cursor);
void window_release(struct window *window);

/* The nth line above the cursor or below it, from 0, blank ones apart; or NULL. */
const struct code_line *window_above(const struct window *window, size_t n);
const struct code_line *window_below(const struct window *window, size_t n);
/* Adds the names near the cursor and their pairs, the nearest first and heaviest. */
void window_add_terms(const struct window *window, struct gathering *gathering);
