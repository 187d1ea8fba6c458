/* The next version of an index, written beside it and published by rename.
 *
 * After the first failure the calls do nothing, and index_draft_check() reports it. */
#pragma once

#include "sources/cut.h"

struct index_draft;

/* Starts from a copy of the index at `path`, or from nothing. Never NULL. */
struct index_draft *index_draft_open(const char *path, bool from_copy);
/* Discards what was not published. */
void index_draft_close(struct index_draft *draft);
int index_draft_check(const struct index_draft *draft, struct err *err);
/* Whether the failure was damage, which starting from nothing mends. */
bool index_draft_is_damaged(const struct index_draft *draft);

void index_draft_remove(struct index_draft *draft, int64_t id, const char *path);
void index_draft_add(struct index_draft *draft, int64_t id, uint64_t hash,
                     const struct tagged_file *file);
/* Reads every page, to find damage. */
void index_draft_verify(struct index_draft *draft);
/* Fills the counts of *state, and stores it. With `scrub` the file is written anew, so that no
 * word of a removed file is left in it. */
int index_draft_publish(struct index_draft *draft, struct index_state *state, bool scrub,
                        struct err *err);
