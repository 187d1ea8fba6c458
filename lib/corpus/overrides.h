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

/* {0} is none. The patterns point into the JSON that they were read from. */
struct overrides {
    struct override {
        const char *pattern;
        bool include, confirmed;
    } * items;
    size_t count;
};

/* Reads the settings' "overrides". Free `items`, after a failure too. */
int overrides_from_json(const struct json *settings, struct overrides *overrides, struct err *err);

/* In all of these a path is from the source's root, and a folder's ends in a slash. */
enum ruling overrides_ruling(const struct overrides *overrides, const char *path);
/* False only if nothing under that folder can be included. */
bool overrides_may_include_from(const struct overrides *overrides, const char *folder);
/* Whether it matches the path, or a folder above it. */
bool pattern_covers(const char *pattern, const char *path);
/* Whether it spells out the path, whatever marks that holds. */
bool pattern_names(const char *pattern, const char *path);
