#include "lib/corpus/overrides.h"

#include <fnmatch.h>
#include <limits.h>

#define MAX_PATTERN_BYTES 4096

int overrides_from_json(const struct json *settings, struct overrides *overrides, struct err *err)
{
    const struct json *list = NULL;
    *overrides = (struct overrides){.exclusions = json_get(settings, "exclusions")};
    if (json_read_typed(settings, "overrides", JSON_ARRAY, &list, err) < 0)
        return -1;
    if (json_count(list) > SOURCE_MAX_OVERRIDES)
        return fail_invalid(err, "a source takes at most %d overrides" REMEDY "use globs",
                            SOURCE_MAX_OVERRIDES);
    JSON_EACH (entry, list) {
        const char *action = json_str(entry, "action", "");
        struct override next = {json_str(entry, "pattern", ""), str_eq(action, "include"), false};
        if (!*next.pattern || strlen(next.pattern) > MAX_PATTERN_BYTES ||
            !(next.include || str_eq(action, "exclude")))
            return fail_invalid(err, "an override needs a \"pattern\", and an \"action\" of "
                                     "\"include\" or \"exclude\"");
        if (*next.pattern == '!')
            return fail_invalid(err,
                                "a pattern cannot begin with \"!\"" REMEDY "include what is to be "
                                "kept, or write \"\\!\" for a name that begins so");
        if (json_read_bool(entry, "confirmed", &next.confirmed, err) < 0)
            return -1;
        *ARRAY_PUSH(overrides->items, overrides->count) = next;
    }
    return 0;
}

static const char *unanchored(const char *pattern)
{
    return pattern + (str_starts_with(pattern, "./") ? 2 : *pattern == '/');
}

/* Whether it may match at any depth. */
static bool floats(const char *pattern)
{
    const char *slash = strchr(pattern, '/');
    return !slash || (!slash[1] && unanchored(pattern) == pattern);
}

static const char *next_part(const char *text)
{
    text = strchrnul(text, '/');
    return text + (*text == '/');
}

static bool first_parts_match(const char *pattern, const char *path)
{
    char glob[MAX_PATTERN_BYTES + 1], name[NAME_MAX + 1];
    size_t glob_len = strcspn(pattern, "/"), name_len = strcspn(path, "/");
    if (glob_len >= sizeof glob || name_len >= sizeof name)
        return false;
    *(char *)mempcpy(glob, pattern, glob_len) = '\0';
    *(char *)mempcpy(name, path, name_len) = '\0';
    bool wants_folder = pattern[glob_len] == '/';
    return (!wants_folder || path[name_len] == '/') && fnmatch(glob, name, 0) == 0;
}

/* As with a star among letters, only the last "**" ever needs to take more. */
static bool glob_covers(const char *pattern, const char *path, bool any_root)
{
    const char *after_stars = any_root || floats(pattern) ? unanchored(pattern) : NULL;
    const char *taken = path;
    for (pattern = unanchored(pattern); *pattern;) {
        if (str_starts_with(pattern, "**/") && pattern[3]) {
            after_stars = pattern += 3;
            taken = path;
        } else if (*path && first_parts_match(pattern, path)) {
            pattern = next_part(pattern);
            path = next_part(path);
        } else if (after_stars && *taken) {
            pattern = after_stars;
            path = taken = next_part(taken);
        } else {
            return false;
        }
    }
    return true;
}

bool pattern_names(const char *pattern, const char *path)
{
    return str_eq(unanchored(pattern), path);
}

static bool covers(const char *pattern, const char *path, bool any_root)
{
    /* Most paths are ruled out by lacking the pattern's first letters. */
    const char *plain = unanchored(pattern), *letters = plain + strspn(plain, "*?/");
    if (!memmem(path, strlen(path), letters, strcspn(letters, "*?[\\/")))
        return false;
    /* Git would read app/[id] as a glob alone, and leave in the folder that was meant. */
    size_t len = strlen(plain) - str_ends_with(plain, "/");
    for (const char *root = path; *root; root = any_root ? next_part(root) : "")
        if ((strncmp(root, plain, len) == 0 && root[len] == '/') || str_eq(plain, root))
            return true;
    return glob_covers(pattern, path, any_root);
}

bool pattern_covers(const char *pattern, const char *path)
{
    return covers(pattern, path, false);
}

const char *exclusions_match(const struct json *patterns, const char *path, bool any_root)
{
    const char *found = NULL;
    JSON_EACH (each, patterns) {
        const char *pattern = json_as_str(each, "");
        bool is_exception = *pattern == '!';
        if (pattern[is_exception] && covers(pattern + is_exception, path, any_root))
            found = is_exception ? NULL : pattern;
    }
    return found;
}

enum ruling overrides_ruling(const struct overrides *overrides, const char *path)
{
    if (exclusions_match(overrides->exclusions, path, false))
        return RULING_EXCLUDE;
    enum ruling ruling = RULING_NONE;
    for (size_t i = 0; i < overrides->count; i++) {
        const struct override *override = &overrides->items[i];
        if (!pattern_covers(override->pattern, path))
            continue;
        if (!override->include)
            ruling = RULING_EXCLUDE;
        else if (override->confirmed && pattern_names(override->pattern, path))
            ruling = RULING_INCLUDE_CONFIRMED;
        else if (ruling != RULING_INCLUDE_CONFIRMED)
            ruling = RULING_INCLUDE;
    }
    return ruling;
}

bool overrides_may_include_from(const struct overrides *overrides, const char *folder)
{
    for (size_t i = 0; i < overrides->count; i++) {
        const char *pattern = overrides->items[i].pattern;
        if (overrides->items[i].include &&
            (floats(pattern) || strpbrk(pattern, "*?[\\") ||
             str_starts_with(unanchored(pattern), folder) || pattern_covers(pattern, folder)))
            return true;
    }
    return false;
}
