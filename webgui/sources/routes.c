#include "webgui/sources/routes.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/common/file.h"
#include "lib/corpus/source.h"
#include "webgui/core/config.h"
#include "webgui/tuning/tuning.h"

#define MAX_SECRET_BYTES (16 * KIB)
#define MIN_REFRESH_MS 1000
#define MAX_REFRESH_MS (366 * INT64_C(86400000))

struct source *api_source(struct http_call *call)
{
    struct err err;
    struct source *source = source_find(http_path_parameter(call), &err);
    if (!source)
        http_fail(call, &err);
    return source;
}

/* What POST and PATCH both take. For each secret, NULL keeps it and "" removes it. */
struct change {
    struct json *settings;
    int64_t refresh_every_ms;
    const char *token, *deploy_key;
    struct source_limit limit;
};

static void change_release(struct change *change)
{
    json_free(change->settings);
    source_limit_release(&change->limit);
}

static int read_secret(const struct json *body, const char *key, const char **out, struct err *err)
{
    if (json_read_str(body, key, out, err) < 0)
        return -1;
    if (*out && strlen(*out) > MAX_SECRET_BYTES)
        return fail_invalid(err, "%s is over the limit of 16 KiB", key);
    return 0;
}

static int check_settings(const struct json *settings, struct err *err)
{
    struct source_settings parsed = {0};
    int rc = source_settings_from_json(settings, &parsed, err);
    free(parsed.overrides);
    return rc;
}

static int read_change(const struct json *body, struct change *change, struct err *err)
{
    static const char *const keys[] = {"branch", "username", "host_key", "overrides"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        const struct json *value = json_get(body, keys[i]);
        if (str_eq(json_as_str(value, NULL), ""))
            json_remove(change->settings, keys[i]);
        else if (json_type(value) != JSON_NULL)
            json_set(change->settings, keys[i], json_copy(value));
    }
    if (read_secret(body, "token", &change->token, err) < 0 ||
        read_secret(body, "deploy_key", &change->deploy_key, err) < 0 ||
        json_read_int64(body, "refresh_every_ms", 0, MAX_REFRESH_MS, &change->refresh_every_ms,
                        err) < 0)
        return -1;
    if (change->refresh_every_ms && change->refresh_every_ms < MIN_REFRESH_MS)
        return fail_invalid(err, "refresh_every_ms must be at least 1000, or 0 for never");
    if ((change->token || change->deploy_key) &&
        !str_eq(json_str(change->settings, "kind", NULL), "git"))
        return fail_invalid(err, "only a git source takes a token or a deploy key");
    return check_settings(change->settings, err);
}

/* A pasted secret often has a BOM, CRLF line ends or spaces around it, which git and ssh refuse. */
static void add_tidied(struct buf *out, const char *secret)
{
    secret += str_starts_with(secret, "\xEF\xBB\xBF") ? 3 : 0;
    for (secret += strspn(secret, " \t\r\n"); *secret; secret++)
        if (*secret != '\r')
            buf_add_char(out, *secret);
    while (out->len && isspace((unsigned char)out->data[out->len - 1]))
        buf_truncate(out, out->len - 1);
}

static int store_secret(const char *name, const char *file, const char *secret, const char *ending,
                        struct err *err)
{
    if (!secret)
        return 0;
    struct buf text = {0};
    add_tidied(&text, secret);
    if (text.len)
        buf_add_str(&text, ending);
    char *path = source_path(config.data_dir, name, file);
    int rc = text.len ? file_publish(path, text.data, text.len, PUBLISH_SECRET, err)
                      : file_remove_tree(path, err);
    free(path);
    buf_release(&text);
    return rc;
}

static void remove_file(const char *name, const char *file)
{
    char *path = source_path(config.data_dir, name, file);
    unlink(path);
    free(path);
}

static int store_secrets(const char *name, const struct change *change, struct err *err)
{
    char *folder = source_path(config.data_dir, name, NULL);
    int rc = folder_create(folder, err);
    if (rc == 0 && chmod(folder, S_IRWXU) < 0)
        rc = fail_errno(err, "cannot make %s private", folder);
    free(folder);
    if (change->deploy_key)
        remove_file(name, SOURCE_DEPLOY_KEY ".pub");
    if (rc < 0 || store_secret(name, SOURCE_TOKEN, change->token, "", err) < 0)
        return -1;
    return store_secret(name, SOURCE_DEPLOY_KEY, change->deploy_key, "\n", err);
}

static void reply_saved(struct http_call *call, int status, const struct source *source)
{
    source_save(source, (struct receipt){call, status, source_to_json(source)});
}

static const char *kind_of(const char *location, struct err *err)
{
    if (!location)
        return "archive";
    if (source_is_git_url(location))
        return "git";
    if (location[0] == '/' && file_exists(location))
        return is_folder(location) ? "folder" : "archive";
    /* It may be a mistyped URL with a password in it, so only a path is quoted. */
    err_set(err, ERR_INVALID_REQUEST,
            "%.500s is not on the server; give the absolute path of a folder or an archive there, "
            "or a git URL such as https://HOST/PATH or git@HOST:PATH",
            location[0] == '/' ? location : "that location");
    return NULL;
}

/* The last part of the location, less its extensions, with a number if that name is taken. */
static void make_name(const char *location, char name[LEDGER_NAME_BYTES])
{
    size_t end = strlen(location), len = 0;
    while (end && location[end - 1] == '/')
        end--;
    size_t start = end;
    while (start && !strchr("/:", location[start - 1]))
        start--;
    char stem[LEDGER_NAME_BYTES - 16] = "";
    for (const char *at = location + start; at < location + end && len < sizeof stem - 1; at++) {
        if (*at == '.' && len && !isdigit((unsigned char)at[1]))
            break;
        if (isalnum((unsigned char)*at) || (len && strchr("._", *at)))
            stem[len++] = *at;
        else if (len && stem[len - 1] != '-')
            stem[len++] = '-';
    }
    stem[len && stem[len - 1] == '-' ? len - 1 : len] = '\0';
    str_copy(name, LEDGER_NAME_BYTES, len ? stem : "source");
    for (int number = 2; source_named(name); number++)
        snprintf(name, LEDGER_NAME_BYTES, "%s-%d", len ? stem : "source", number);
}

static int choose_name(const struct json *body, const char *location, char name[LEDGER_NAME_BYTES],
                       struct err *err)
{
    const char *given = NULL;
    if (json_read_str(body, "name", &given, err) < 0)
        return -1;
    if (!given && !location)
        return fail_invalid(err, "give a location, or a name for an archive to be uploaded");
    if (!given) {
        make_name(location, name);
        return 0;
    }
    if (source_named(given))
        return fail_as(err, ERR_CONFLICT, "there is a source %s already; give another name", given);
    str_copy(name, LEDGER_NAME_BYTES, given);
    return ledger_check_name(given, err);
}

static int check_is_new(const struct json *settings, struct err *err)
{
    if (all_sources.count >= MAX_SOURCES)
        return fail_invalid(err, "there are %d sources, the limit; remove one", MAX_SOURCES);
    const char *location = json_str(settings, "location", NULL);
    SOURCE_EACH (source)
        if (location && !source->removed &&
            str_eq(json_str(source->settings, "location", NULL), location) &&
            str_eq(json_str(source->settings, "branch", NULL), json_str(settings, "branch", NULL)))
            return fail_as(
                err, ERR_CONFLICT,
                "that is the source %s already; `kennel source refresh %s` scans it again",
                source->name, source->name);
    return 0;
}

static int read_new(const struct json *body, struct change *change, char name[LEDGER_NAME_BYTES],
                    struct err *err)
{
    const char *location = NULL, *kind;
    if (json_read_str(body, "location", &location, err) < 0 || !(kind = kind_of(location, err)))
        return -1;
    json_set_int(change->settings, "format", SOURCE_FORMAT);
    json_set_str(change->settings, "kind", kind);
    if (location)
        json_set_str(change->settings, "location", location);
    if (choose_name(body, location, name, err) < 0 || read_change(body, change, err) < 0)
        return -1;
    return check_is_new(change->settings, err);
}

static void add_source(struct http_call *call)
{
    struct err err;
    char name[LEDGER_NAME_BYTES];
    struct change change = {.settings = json_new_object()};
    const struct json *body = http_json(call, &err);
    if (!body || read_new(body, &change, name, &err) < 0 ||
        source_limit_read(body, &(struct source_limit){0}, &change.limit, &err) < 0 ||
        store_secrets(name, &change, &err) < 0) {
        change_release(&change);
        http_fail(call, &err);
        return;
    }
    struct source *source = source_new(name, change.settings);
    source->refresh_every_ms = change.refresh_every_ms;
    source->limit = change.limit;
    if (!source_is_upload(source))
        source_ask(source, WISH_FETCH);
    http_audit_subject(call, name);
    reply_saved(call, 201, source);
}

static enum scan_wish wish_after(const struct json *body)
{
    static const char *const need_no_scan[] = {"refresh_every_ms", "limited", "keys"};
    enum scan_wish wish = WISH_NOTHING;
    JSON_EACH (member, body)
        if (str_index(need_no_scan, ARRAY_LEN(need_no_scan), json_key(member)) < 0)
            wish = MAX(wish, str_eq(json_key(member), "overrides") ? WISH_SCAN : WISH_FETCH);
    return wish;
}

static bool awaits_upload(const struct source *source)
{
    return source_is_upload(source) && !source->tried_ms && !source_is_busy(source);
}

static void change_source(struct http_call *call)
{
    struct source *source = api_source(call);
    if (!source)
        return;
    struct err err;
    struct change change = {.settings = json_copy(source->settings),
                            .refresh_every_ms = source->refresh_every_ms};
    const struct json *body = http_json(call, &err);
    if (!body || read_change(body, &change, &err) < 0 ||
        source_limit_read(body, &source->limit, &change.limit, &err) < 0 ||
        store_secrets(source->name, &change, &err) < 0) {
        change_release(&change);
        http_fail(call, &err);
        return;
    }
    if (json_str(body, "host_key", NULL))
        remove_file(source->name, SOURCE_KNOWN_HOSTS);
    json_free(source->settings);
    source->settings = change.settings;
    source_limit_release(&source->limit);
    source->limit = change.limit;
    source->refresh_every_ms = change.refresh_every_ms;
    source_read_credentials(source);
    if (wish_after(body) && !awaits_upload(source))
        source_ask(source, wish_after(body));
    reply_saved(call, 200, source);
}

static void refresh_source(struct http_call *call)
{
    struct source *source = api_source(call);
    if (source && awaits_upload(source)) {
        http_fail_as(call, ERR_CONFLICT, "%s has no archive yet; upload one", source->name);
    } else if (source) {
        source_ask(source, WISH_FETCH);
        reply_saved(call, 200, source);
    }
}

static void foresee_removal(struct http_call *call)
{
    const struct source *source = api_source(call);
    if (!source)
        return;
    struct json *body = json_new_object();
    json_set(body, "effects", source_removal_effects(source));
    http_reply_json(call, 200, body);
}

static void remove_source(struct http_call *call)
{
    struct source *source = api_source(call);
    if (!source)
        return;
    source->removed = true;
    http_hold(call, &source->remover);
    source_save(source, (struct receipt){0});
}

static void list_sources(struct http_call *call)
{
    struct json *body = json_new_object();
    json_set(body, "sources", sources_to_json());
    http_reply_json(call, 200, body);
}

static void get_source(struct http_call *call)
{
    const struct source *source = api_source(call);
    if (!source)
        return;
    struct json *body = source_to_json(source);
    const struct json *overrides = json_get(source->settings, "overrides");
    json_set(body, "overrides", overrides ? json_copy(overrides) : json_new_array());
    http_reply_json(call, 200, body);
}

#define SOURCES "/admin/api/sources"

const struct route source_routes[] = {
    {"GET", SOURCES, ACCESS_VIEWER, list_sources, NULL, NULL},
    {"POST", SOURCES, ACCESS_ADMIN, add_source, NULL, "source_added"},
    {"GET", SOURCES "/{name}", ACCESS_VIEWER, get_source, NULL, NULL},
    {"PATCH", SOURCES "/{name}", ACCESS_ADMIN, change_source, NULL, "source_changed"},
    {"DELETE", SOURCES "/{name}", ACCESS_ADMIN, remove_source, NULL, "source_removed"},
    {"GET", SOURCES "/{name}/removal", ACCESS_ADMIN, foresee_removal, NULL, NULL},
    {"POST", SOURCES "/{name}/refresh", ACCESS_ADMIN, refresh_source, NULL, "source_refreshed"},
    {"PUT", SOURCES "/{name}/upload", ACCESS_ADMIN, api_upload_source, NULL, "source_uploaded"},
    /* It shows which files hold secrets. */
    {"GET", SOURCES "/{name}/files", ACCESS_ADMIN, api_list_source_files, NULL, NULL},
    {0},
};
