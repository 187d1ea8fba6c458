#include "lib/corpus/location.h"

#include "lib/common/decode.h"
#include "lib/common/file.h"
#include "lib/corpus/source.h"

#include <ctype.h>
#include <sys/stat.h>

static bool holds(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    bool is_there = file_exists(path);
    free(path);
    return is_there;
}

bool is_bare_repository(const char *folder)
{
    return holds(folder, "HEAD") && holds(folder, "objects/") && holds(folder, "refs/");
}

static size_t len_without_slashes(const char *location)
{
    size_t len = strlen(location);
    while (len > 1 && location[len - 1] == '/')
        len--;
    return len;
}

/* The caller frees it. */
static char *path_of(const char *typed)
{
    const char *home = getenv("HOME");
    if (*typed == '~' && (!typed[1] || typed[1] == '/') && !str_empty(home))
        return xasprintf("%s%s", home, typed + 1);
    if (!str_starts_with(typed, "file://"))
        return xstrdup(typed);
    typed += strlen(str_starts_with(typed, "file://localhost/") ? "file://localhost" : "file://");
    return decode_percents(xstrdup(typed));
}

int location_resolve(const char *typed, struct json *settings, struct err *err)
{
    if (!typed || source_is_git_url(typed)) {
        json_set_str(settings, "kind", typed ? "git" : "archive");
        if (typed)
            json_set_str(settings, "location", typed);
        return 0;
    }
    char *path = path_of(typed);
    path[len_without_slashes(path)] = '\0';
    bool is_git =
        is_bare_repository(path) || (str_starts_with(typed, "file://") && holds(path, ".git"));
    json_set_str(settings, "kind", is_git ? "git" : is_folder(path) ? "folder" : "archive");
    json_set_str(settings, "location", path);
    int rc = 0;
    /* It may be a mistyped URL with a password in it, so only a path is quoted. */
    if (*path != '/' || !file_exists(path))
        rc = fail_invalid(err,
                          "%.500s is not on the server" REMEDY
                          "give the absolute path of a folder or an "
                          "archive there, or a git URL such as https://HOST/PATH or git@HOST:PATH",
                          *path == '/' ? path : "that location");
    free(path);
    return rc;
}

static size_t len_without_git(const char *url)
{
    size_t len = len_without_slashes(url);
    return len > 4 && strncmp(url + len - 4, ".git", 4) == 0 ? len - 4 : len;
}

bool location_is_same(const char *a, const char *b)
{
    struct stat one, other;
    if (!a || !b)
        return false;
    if (*a == '/' && *b == '/')
        return stat(a, &one) == 0 && stat(b, &other) == 0 && one.st_dev == other.st_dev &&
               one.st_ino == other.st_ino;
    return len_without_git(a) == len_without_git(b) && strncmp(a, b, len_without_git(a)) == 0;
}

void location_stem(const char *location, char *stem, size_t size)
{
    const char *end = location + len_without_git(location), *at;
    size_t len = 0;
    end -= end > location && end[-1] == '/';
    for (at = end; at > location && !strchr("/:", at[-1]);)
        at--;
    for (const char *start = at; at < end && len < size - 1; at++) {
        if (*at == '.' && at > start && !isdigit((unsigned char)at[1]))
            break;
        if (isalnum((unsigned char)*at) || (len && strchr("._", *at)))
            stem[len++] = *at;
        else if (len && stem[len - 1] != '-')
            stem[len++] = '-';
    }
    stem[len && stem[len - 1] == '-' ? len - 1 : len] = '\0';
    if (!*stem)
        str_copy(stem, size, "source");
}
