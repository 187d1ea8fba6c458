/* Which sequences have a slot. For the scheduler alone. */
#pragma once

#include "inference/scheduler.h"

#define EACH_SEQUENCE(item, scheduler)                                                             \
    LIST_EACH (item, &(scheduler)->sequences, struct sequence, link)

static inline bool is_completion(const struct sequence *sequence)
{
    return sequence->priority == PRIORITY_COMPLETION;
}

/* These two are for a sequence that has a slot. */
static inline int n_cached(const struct scheduler *scheduler, const struct sequence *sequence)
{
    return scheduler->cache.slots[sequence->slot].text.n_tokens;
}

static inline int n_uncached(const struct scheduler *scheduler, const struct sequence *sequence)
{
    return sequence->text.n_tokens - n_cached(scheduler, sequence);
}

/* Gives and takes slots, until every token of each sequence that has one will fit. */
void admission_update(struct scheduler *scheduler);
void admission_leave_slot(struct scheduler *scheduler, struct sequence *sequence,
                          enum slot_state state);
/* For a sequence that will not be back. */
void admission_finish(struct scheduler *scheduler, struct sequence *sequence);
/* The cells that are left once those tokens are cached. */
int admission_spare_cells(const struct scheduler *scheduler);
