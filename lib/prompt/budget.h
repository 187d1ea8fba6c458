/* Fits text into a number of tokens. Each function appends plain tokens, and returns whether all of
 * the text was kept. */
#pragma once

#include "lib/prompt/vocabulary.h"

/* Keeps the start, in whole lines where it can. */
bool budget_keep_start(const struct vocabulary *vocabulary, struct span text, size_t max_tokens,
                       struct tokens *out);

/* Keeps the end. The cut falls on one of the lines, about `step` bytes apart, that their own text
 * singles out. So it stays where it is while the text grows or is edited further up, and the cache
 * of what follows it stays good. */
bool budget_keep_end(const struct vocabulary *vocabulary, struct span text, size_t max_tokens,
                     size_t step, struct tokens *out);
