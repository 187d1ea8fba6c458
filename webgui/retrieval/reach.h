/* The sources that one caller may draw on. Every look-up goes through a reach, which is a copy, so
 * a helper thread may read it. */
#pragma once

#include <strings.h>

#include "lib/index/passage.h"
#include "webgui/access/caller.h"
#include "webgui/tuning/ledger.h"

struct reached_source {
    char name[LEDGER_NAME_BYTES];
    char *git_url, *folder; /* where it comes from; either or both are NULL */
    int64_t version;        /* differs once its index holds something else; 0 for no index */
};

/* {0} is empty. */
struct reach {
    struct reached_source *sources;
    size_t count;
};

struct reach reach_of(const struct caller *caller);
/* Keeps the named sources alone. A name that is out of reach is refused exactly as one that does
 * not exist. */
int reach_narrow(struct reach *reach, const char *const *names, size_t n_names, struct err *err);
/* Whether the caller may still use all of it. */
bool reach_holds(const struct reach *reach, const struct caller *caller);
bool reach_has_index(const struct reach *reach);
/* The place of the source that is called so, in any case; or -1. */
static inline int reach_find(const struct reach *reach, const char *name, size_t len)
{
    for (size_t i = 0; len < LEDGER_NAME_BYTES && i < reach->count; i++)
        if (!reach->sources[i].name[len] && strncasecmp(reach->sources[i].name, name, len) == 0)
            return (int)i;
    return -1;
}

void reach_release(struct reach *reach);

/* These are for a helper thread. */

/* Appends the passage as struct retrieval's `found` has it. */
void reach_add_passage(struct json *found, const struct reached_source *source,
                       const struct passage *passage);
/* The best `limit` passages of the sources at these places, or with NULL of them all. */
struct json *reach_search(const struct reach *reach, const size_t *places, size_t n_places,
                          const char *query, size_t limit) NEVER_NULL;
