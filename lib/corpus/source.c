#include "lib/corpus/source.h"

#include "lib/common/decode.h"

#include <ctype.h>

#define MAX_TEXT_BYTES 4096

char *source_path(const char *data_dir, const char *name, const char *file)
{
    return xasprintf("%s/sources/%s%s%s", data_dir, name, file ? "/" : "", file ? file : "");
}

static bool is_one_line(const char *text)
{
    for (const char *at = text; *at; at++) {
        if (iscntrl((unsigned char)*at))
            return false;
    }
    return strlen(text) <= MAX_TEXT_BYTES;
}

/* What follows the scheme, or NULL for another scheme or none. */
static const char *after_scheme(const char *url)
{
    static const char *const schemes[] = {"https://", "http://", "ssh://"};
    for (size_t i = 0; i < ARRAY_LEN(schemes); i++) {
        if (str_starts_with(url, schemes[i]))
            return url + strlen(schemes[i]);
    }
    return NULL;
}

bool source_is_git_url(const char *location)
{
    if (after_scheme(location))
        return true;
    size_t user_len = strcspn(location, "@:/ ");
    return user_len > 0 && location[user_len] == '@' &&
           location[user_len + strcspn(location + user_len, ":/ ")] == ':';
}

static int check_url(const char *url, struct err *err)
{
    if (!source_is_git_url(url))
        return fail_invalid(err, "a git source's location must be an https://, http://, ssh:// or "
                                 "user@host:path URL");
    const char *authority = after_scheme(url) ? after_scheme(url) : url;
    const char *at_sign = memrchr(authority, '@', strcspn(authority, "/"));
    const char *host = at_sign ? at_sign + 1 : authority;
    if (*authority == '-' || *host == '-' || *host == '/' || *host == ':' || !*host)
        return fail_invalid(err, "the URL names no valid host");
    bool is_http = after_scheme(url) && str_starts_with(url, "http");
    if (at_sign && (is_http || memchr(authority, ':', at_sign - authority)))
        return fail_invalid(err, "the URL holds credentials, which would show in logs" REMEDY
                                 "take them "
                                 "out, and give the token and the user's name apart from it");
    return 0;
}

static int read_text(const struct json *json, const char *key, const char **out, struct err *err)
{
    if (json_read_str(json, key, out, err) < 0)
        return -1;
    if (str_empty(*out))
        *out = NULL;
    else if (!is_one_line(*out))
        return fail_invalid(err, "\"%s\" must be one line of at most %d bytes", key,
                            MAX_TEXT_BYTES);
    return 0;
}

int source_settings_from_json(const struct json *json, struct source_settings *settings,
                              struct err *err)
{
    static const char *const kinds[N_SOURCE_KINDS] = {"folder", "git", "archive"};
    *settings = (struct source_settings){0};
    if (json_int(json, "format", SOURCE_FORMAT) > SOURCE_FORMAT)
        return fail_invalid(err, "the source's settings are from a later Kennel" REMEDY
                                 "upgrade this one");
    int kind = str_index(kinds, N_SOURCE_KINDS, json_str(json, "kind", ""));
    if (kind < 0)
        return fail_invalid(err, "\"kind\" must be \"folder\", \"git\" or \"archive\"");
    settings->kind = kind;
    if (read_text(json, "location", &settings->location, err) < 0 ||
        read_text(json, "branch", &settings->branch, err) < 0 ||
        read_text(json, "username", &settings->username, err) < 0 ||
        read_text(json, "host_key", &settings->host_key, err) < 0 ||
        read_text(json, "encoding", &settings->encoding, err) < 0 ||
        (settings->encoding && decode_check_encoding(settings->encoding, err) < 0) ||
        overrides_from_json(json, &settings->overrides, err) < 0)
        return -1;
    if (settings->branch && (*settings->branch == '-' || strpbrk(settings->branch, " :*?[\\^~")))
        return fail_invalid(err, "\"branch\" is not a valid name of a branch or a tag");
    const char *location = settings->location ? settings->location : "";
    if (kind == SOURCE_GIT && *location != '/')
        return check_url(location, err);
    if (settings->location ? *settings->location != '/' : kind == SOURCE_FOLDER)
        return fail_invalid(err, "\"location\" must be an absolute path");
    return 0;
}
