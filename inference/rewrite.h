/* A reply to a next-edit prompt is mostly a copy of its region. This follows the reply through the
 * region, to draft long stretches of it and to tell when the rest will be unchanged. Pure. */
#pragma once

#include "lib/prompt/tokenizer.h"

/* {0} follows nothing. */
struct rewrite {
    const struct tokens *copy; /* the reply that changes nothing, which must outlive it */
    int at;                    /* the index there of the token that is expected next */
    int run;                   /* how many in a row have been as expected; 0 while it is lost */
    int departure;             /* where it last left the copy */
    int n_changes;
    int doubt_end; /* up to here, the copy has text like what was changed */
};

/* `reply` is all that has been generated, and its last token is new. */
void rewrite_follow(struct rewrite *rewrite, const int32_t *reply, int n_reply);
/* Writes at most `most` guesses, and returns how many; none while it is lost. Each token of a step
 * adds `token_cost` of the step's time. */
int rewrite_draft(const struct rewrite *rewrite, double token_cost, int32_t *draft, int most);
/* Whether the rest of the copy may be taken as the rest of the reply: a change has been made, the
 * reply has long been the copy again, and nothing like the changed text is still to come. */
bool rewrite_is_settled(const struct rewrite *rewrite);
