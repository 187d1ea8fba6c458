/* Checking an adapter while it trains, to keep the best and to stop once it gets no better.
 *
 * A check uses files of its own, so the verdict's held-out files have no say in the choice. */
#pragma once

#include "finetune/pace.h"
#include "finetune/pass.h"
#include "finetune/samples.h"

/* The share of greedy suggestions that would be exact: for completion, over every cursor in some
 * lines, and for edits, over whole rewrites. Returns as pass_try() does. */
int check_score(struct pass *pass, const struct samples *samples, double *exact, struct err *err);

/* The rest is pure. */
bool check_is_due(const struct check_record *record, struct budget budget,
                  const struct run_tally *tally);
/* Counts a score in, and says whether these values should replace those that are kept. */
bool check_note(struct check_record *record, struct budget budget, const struct run_tally *tally,
                double exact);
/* Never under a budget of steps. */
bool check_has_stalled(const struct check_record *record, struct budget budget);
