/* What an admin says of a source's files: [{"pattern", "action": "include" | "exclude",
 * "confirmed"?}]. A pattern means what it does in a .gitignore at the source's root, and the last
 * that matches decides. */
#pragma once

#include "lib/common/json.h"

#define SOURCE_MAX_OVERRIDES 10000

enum ruling {
    RULING_NONE,
    RULING_INCLUDE,
    /* Even if it holds a secret: an override is "confirmed", and its pattern is this very path. */
    RULING_INCLUDE_CONFIRMED,
    RULING_EXCLUDE
};

static inline bool ruling_includes(enum ruling ruling)
{
    return ruling == RULING_INCLUDE || ruling == RULING_INCLUDE_CONFIRMED;
}

/* How a scan's reason begins for a file that was let in although it holds a secret. */
#define CONFIRMED_REASON "A confirmed override includes it."

/* Whether a file that a scan accepted, with that reason, stays in under a later ruling. */
static inline bool ruling_keeps(enum ruling ruling, const char *reason, bool was_overridden)
{
    if (reason && str_starts_with(reason, CONFIRMED_REASON))
        return ruling == RULING_INCLUDE_CONFIRMED;
    return was_overridden ? ruling_includes(ruling) : ruling != RULING_EXCLUDE;
}

/* {0} is none. The patterns point into the JSON that they were read from. */
struct overrides {
    struct override {
        const char *pattern;
        bool include, confirmed;
    } * items;
    size_t count;
    const struct json *exclusions; /* the server's, which no override lifts; may be NULL */
};

/* Reads the settings' "overrides" and "exclusions". Free `items`, after a failure too. */
int overrides_from_json(const struct json *settings, struct overrides *overrides, struct err *err);

/* In all of these a path is from the source's root, and a folder's ends in a slash. */
enum ruling overrides_ruling(const struct overrides *overrides, const char *path);
/* The pattern of this list of strings that excludes the path, or NULL. The last that matches
 * decides, and one that begins with "!" is an exception. With `any_root`, any folder in the path
 * may be the root. */
const char *exclusions_match(const struct json *patterns, const char *path, bool any_root);
/* False only if nothing under that folder can be included. */
bool overrides_may_include_from(const struct overrides *overrides, const char *folder);
/* Whether it matches the path, or a folder above it. */
bool pattern_covers(const char *pattern, const char *path);
/* Whether it spells out the path, whatever marks that holds. */
bool pattern_names(const char *pattern, const char *path);
