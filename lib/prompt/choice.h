/* Keeps the places where a suggestion could end, and chooses among them. Offsets are in the text
 * that starts with the cursor's line. */
#pragma once

#include "lib/prompt/seam.h"

#define NOWHERE SIZE_MAX

struct choice {
    struct seam *seams; /* in order */
    size_t n_seams;
    struct seam empty; /* of writing nothing on an empty line */
    struct seam piece; /* the start of a first line that does not fit whole */
    bool may_withhold; /* the empty line needs something particular, which the model may miss */
    size_t scope_end;  /* where the text first went past its scope, or NOWHERE */
};

struct choice choice_for(const struct hole *hole);
void choice_release(struct choice *choice);

/* Takes the seam's mending. */
void choice_add(struct choice *choice, struct seam seam);
unsigned choice_last_cost(const struct choice *choice);
/* The last of the cheapest that end by `limit`, or NULL. */
const struct seam *choice_cheapest(const struct choice *choice, size_t limit);
/* Where the suggestion ends, by `limit` in `text`; NULL where nothing is better than what the model
 * wrote. `ended` says that the model stopped by itself. */
const struct seam *choice_make(struct choice *choice, const struct hole *hole, struct span text,
                               size_t limit, bool ended);
/* Whether that may drop more of the first line than its closers and what dangles. */
bool choice_may_drop_first_line(const struct choice *choice, const struct hole *hole);
