/* Makes next-edit examples (lib/prompt/edit.h) of a commit, as if its changes had been made from
 * the top down. There are three kinds:
 *   - a change that follows from those before it;
 *   - a line that is half typed, whose other words are in sight;
 *   - a change that is complete, after which no edit is due. */
#pragma once

#include "lib/common/base.h"

struct edit_miner {
    int reach; /* the most lines of a region on each side of its change */
    size_t max_example_bytes;
    /* Whether that file's diff may be used. */
    bool (*accepts)(void *context, const char *path, const char *diff);
    void (*take)(void *context, const char *path, const char *example);
    void *context;
};

/* Lines of context that `diff` should have. */
#define EDIT_CONTEXT_LINES(reach) ((reach) + 4)

/* `diff` is git's, with the usual a/ and b/. The same diff always gives the same examples. */
void edit_examples_of(const char *diff, const struct edit_miner *miner);
