/* A seam is a place where a suggestion could end. Each is tried by reading on from it into the text
 * after the cursor, and counting what does not fit (layout.h). */
#pragma once

#include "lib/prompt/hole.h"

/* Lower is better: a seam that needs closing or a cut ranks between the perfect and the faulty. */
enum { SEAM_PERFECT = 0, SEAM_MENDED = 1, SEAM_AFTER_COMMENT = 2, SEAM_FAULT = 4 };

/* What may be dropped from the end of a line. */
#define SEAM_DANGLING " {,|&+"

struct seam {
    size_t end; /* in the line */
    unsigned cost;
    size_t n_matched; /* bytes after `end` that repeat hole.rest */
    char *mending;    /* what has to be added, or NULL; the caller frees it */
};

/* In each, `above` has read all that comes before `line`, and the model's part of `line` begins at
 * `start`. */

/* Whether the suggestion could end with `line`, just as it is. */
bool seam_fits(const struct hole *hole, const struct layout *above, struct span line);
/* For a suggestion that the lines below follow: the end of the line, mended if that helps, or the
 * place before a closer that those lines have, or before what dangles. */
struct seam seam_at_line_end(const struct hole *hole, const struct layout *above, struct span line,
                             size_t start);
/* For one that hole.rest follows: the place in the line that fits best, and from which the model
 * wrote most of that rest again. `ended` says that the model itself stopped where `line` does. */
struct seam seam_in_line(const struct hole *hole, const struct layout *above, struct span line,
                         size_t start, bool ended);
/* The length of the longest start of the cursor's line that the lines below continue, as
 * `if (a &&` or `import {`; or 0. */
size_t seam_leading_on(const struct hole *hole, struct span line);
