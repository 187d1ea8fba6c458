/* What a suggestion has to join: the code on each side of the cursor, as far as it is read. */
#pragma once

#include "lib/prompt/cursor.h"
#include "lib/prompt/layout.h"

/* How much of the cursor's line is read on each side, again for every seam that is tried. */
#define HOLE_REACH_IN_LINE 320

struct hole {
    struct layout above; /* of the lines over the cursor's */
    struct span before;  /* the cursor's line, up to the cursor */
    const char *until;   /* what ends the long string or comment that the cursor is in, or NULL */

    struct span rest; /* the code after the cursor on its line, if there is some before it too */
    struct buf below; /* the lines after that */
    struct span next_code; /* the first of them that is no comment; empty if there is a rest */
    bool pushes_line_down; /* the cursor stands before its line's code, which starts `below` */

    size_t floor; /* the indentation of the statement or block that is being written */
    size_t cursor_indent;
    bool tabs;
    char *const *stops; /* which no mending may hold */
    size_t n_stops;
};

/* Both must outlive it. */
struct hole hole_at(const struct cursor *cursor, const struct task *task);
void hole_release(struct hole *hole);

/* Whether the file already has the body of the statement that is being written. */
bool hole_has_body(const struct hole *hole);
/* Whether the cursor already stands as deep as a line that starts with this byte can. */
bool hole_is_indented_for(const struct hole *hole, char first);
