/* Follows one text through an automaton, and says what may come next.
 *
 * All readings of the text so far make one *state*. What a byte makes of a state is worked out once
 * and remembered, so a token costs a look-up for each byte, and a vocabulary one walk.
 *
 * No call does more than about MATCHER_MAX_WORK steps of new work, whatever the grammar. Where a
 * text has so many readings that this is not enough, some valid continuations are refused. An
 * invalid one is never allowed, and some way to go on is always left. */
#pragma once

#include "lib/prompt/grammar/automaton.h"
#include "lib/prompt/vocabulary.h"

#define MATCHER_MAX_WORK 100000

/* The automaton must outlive the matcher. */
struct matcher *matcher_new(const struct automaton *automaton) NEVER_NULL;
void matcher_free(struct matcher *matcher);

bool matcher_allows(struct matcher *matcher, struct span text);
/* False, with nothing taken, if the grammar refuses the text. */
bool matcher_take(struct matcher *matcher, struct span text);
/* Whether the text may end here. */
bool matcher_is_whole(const struct matcher *matcher);
/* Appends each token whose text may come next, in the order of their texts. */
void matcher_add_allowed(struct matcher *matcher, const struct vocabulary *vocabulary,
                         struct tokens *out);
/* How many steps the last call took. */
size_t matcher_work(const struct matcher *matcher);
