#include "webgui/sources/routes.h"

#include <stdio.h>
#include <sys/stat.h>

#include "lib/common/decode.h"
#include "lib/common/file.h"
#include "lib/corpus/location.h"
#include "lib/corpus/source.h"
#include "webgui/core/config.h"
#include "webgui/sources/change.h"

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

/* What POST and PATCH both take. */
struct change {
    struct json *settings;
    int64_t refresh_every_ms;
    struct audience limit;
};

static int read_settings(const struct json *body, struct json *settings, struct err *err)
{
    static const char *const keys[] = {"overrides", "encoding", "branch", "username", "host_key"};
    static const char *const for_git[] = {"branch", "username", "host_key", "token", "deploy_key"};
    for (size_t i = 0; i < ARRAY_LEN(for_git); i++) {
        const char *text = "";
        if (json_read_str(body, for_git[i], &text, err) < 0)
            return -1;
        if (strlen(text) > MAX_SECRET_BYTES)
            return fail_invalid(err, "%s is over the limit of 16 KiB", for_git[i]);
        if (*text && !str_eq(json_str(settings, "kind", NULL), "git"))
            return fail_invalid(err, "only a git source takes \"%s\"" REMEDY "leave it out",
                                for_git[i]);
    }
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        const struct json *value = json_get(body, keys[i]);
        if (str_eq(json_as_str(value, NULL), ""))
            json_remove(settings, keys[i]);
        else if (json_type(value) != JSON_NULL)
            json_set(settings, keys[i], json_copy(value));
    }
    struct source_settings parsed;
    int rc = source_settings_from_json(settings, &parsed, err);
    free(parsed.overrides.items);
    return rc;
}

int source_read_refresh(const struct json *body, int64_t *every_ms, struct err *err)
{
    if (json_read_int64(body, "refresh_every_ms", 0, MAX_REFRESH_MS, every_ms, err) < 0)
        return -1;
    if (*every_ms && *every_ms < MIN_REFRESH_MS)
        return fail_invalid(err, "refresh_every_ms must be at least 1000, or 0 for never");
    return 0;
}

static int read_change(const struct json *body, const struct audience *old, struct change *change,
                       struct err *err)
{
    if (read_settings(body, change->settings, err) < 0 ||
        source_read_refresh(body, &change->refresh_every_ms, err) < 0)
        return -1;
    return audience_read(body, old, &change->limit, err);
}

/* NULL keeps it, and "" removes it. */
static int store_secret(const char *name, const char *file, const char *secret, struct err *err)
{
    if (!secret)
        return 0;
    struct buf text = {0};
    char *path = source_path(config.data_dir, name, file);
    int rc = decode_secret(secret, strlen(secret), &text, err);
    if (rc == 0)
        rc = text.len ? file_publish(path, text.data, text.len, PUBLISH_SECRET, err)
                      : file_remove_tree(path, err);
    free(path);
    buf_release(&text);
    return rc;
}

static int store_secrets(const char *name, const struct json *body, struct err *err)
{
    char *folder = source_path(config.data_dir, name, NULL);
    int rc = folder_create(folder, err);
    if (rc == 0 && chmod(folder, S_IRWXU) < 0)
        rc = fail_errno(err, "cannot make %s private", folder);
    free(folder);
    if (json_str(body, "deploy_key", NULL))
        source_remove_file(name, SOURCE_DEPLOY_KEY ".pub");
    if (json_str(body, "host_key", NULL))
        source_remove_file(name, SOURCE_KNOWN_HOSTS);
    if (rc < 0 || store_secret(name, SOURCE_TOKEN, json_str(body, "token", NULL), err) < 0)
        return -1;
    return store_secret(name, SOURCE_DEPLOY_KEY, json_str(body, "deploy_key", NULL), err);
}

static void reply_saved(struct http_call *call, int status, const struct source *source)
{
    source_save(source, (struct receipt){call, status, source_to_json(source)});
}

/* With none given, it is made of the location or the upload's file, with a number if that is taken.
 */
static int choose_name(const struct json *body, const char *location, char name[ROW_NAME_BYTES],
                       struct err *err)
{
    const char *given = NULL;
    if (json_read_str(body, "name", &given, err) < 0 ||
        (!location && json_read_str(body, "file_name", &location, err) < 0))
        return -1;
    if (!given && !location)
        return fail_invalid(err, "give a location, or a name for an archive to be uploaded");
    if (given && source_named(given))
        return fail_as(err, ERR_CONFLICT, "there is a source %s already" REMEDY "give another name",
                       given);
    char stem[ROW_NAME_BYTES - 16];
    location_stem(given ? "" : location, stem, sizeof stem);
    str_copy(name, ROW_NAME_BYTES, given ? given : stem);
    for (int number = 2; !given && source_named(name); number++)
        snprintf(name, ROW_NAME_BYTES, "%s-%d", stem, number);
    return rows_check_name(given ? given : name, err);
}

static int read_new(const struct json *body, struct json *settings, char name[ROW_NAME_BYTES],
                    struct err *err)
{
    const char *location = NULL, *branch = json_str(body, "branch", "");
    if (all_sources.count >= MAX_SOURCES)
        return fail_invalid(err, "there are %d sources, the limit" REMEDY "remove one",
                            MAX_SOURCES);
    json_set_int(settings, "format", SOURCE_FORMAT);
    if (json_read_str(body, "location", &location, err) < 0 ||
        location_resolve(location, settings, err) < 0)
        return -1;
    if (location && json_get(body, "file_name"))
        return fail_invalid(err, "give a location or a file to upload, not both");
    location = json_str(settings, "location", NULL);
    SOURCE_EACH (other)
        if (!other->removed && str_eq(json_str(other->settings, "branch", ""), branch) &&
            location_is_same(json_str(other->settings, "location", NULL), location))
            return fail_as(err, ERR_CONFLICT,
                           "that is the source %s already" REMEDY
                           "`kennel source refresh %s` scans it again",
                           other->name, other->name);
    return choose_name(body, location, name, err);
}

static bool awaits_upload(const struct source *source)
{
    return !json_get(source->settings, "location") && !source->tried_ms && !source_is_busy(source);
}

static enum scan_wish wish_after(const struct json *body)
{
    static const char *const need_no_scan[] = {"refresh_every_ms", "limited", "people", "groups",
                                               "keys"};
    static const char *const need_no_fetch[] = {"overrides", "encoding"};
    enum scan_wish wish = WISH_NOTHING;
    JSON_EACH (member, body)
        if (str_index(need_no_scan, ARRAY_LEN(need_no_scan), json_key(member)) < 0)
            wish =
                MAX(wish, str_index(need_no_fetch, ARRAY_LEN(need_no_fetch), json_key(member)) < 0
                              ? WISH_FETCH
                              : WISH_SCAN);
    return wish;
}

struct source *source_put(struct source *source, const struct json *body, const struct caller *by,
                          struct err *err)
{
    char name[ROW_NAME_BYTES];
    bool is_new = !source;
    struct change change = {.settings = is_new ? json_new_object() : json_copy(source->settings),
                            .refresh_every_ms = is_new ? 0 : source->refresh_every_ms};
    if ((is_new && read_new(body, change.settings, name, err) < 0) ||
        read_change(body, is_new ? &(struct audience){0} : &source->limit, &change, err) < 0 ||
        store_secrets(is_new ? name : source->name, body, err) < 0) {
        json_free(change.settings);
        audience_release(&change.limit);
        return NULL;
    }
    if (is_new)
        source = source_new(name);
    json_free(source->settings);
    source->settings = change.settings;
    audience_replace(&source->limit, change.limit, by, "source", source->name);
    source->refresh_every_ms = change.refresh_every_ms;
    source_read_folder(source, json_get(body, "overrides"));
    if (wish_after(body) && !awaits_upload(source))
        source_ask(source, wish_after(body));
    return source;
}

static void put_source(struct http_call *call, struct source *old)
{
    struct err err;
    const struct json *body = http_json(call, &err);
    const struct source *source = body ? source_put(old, body, http_caller(call), &err) : NULL;
    if (!source) {
        http_fail(call, &err);
        return;
    }
    http_audit_subject(call, source->name);
    reply_saved(call, old ? 200 : 201, source);
}

static void add_source(struct http_call *call)
{
    put_source(call, NULL);
}

static void change_source(struct http_call *call)
{
    struct source *source = api_source(call);
    if (source)
        put_source(call, source);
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

/* Takes the value. */
static void reply_with(struct http_call *call, const char *key, struct json *value)
{
    struct json *body = json_new_object();
    json_set(body, key, value);
    http_reply_json(call, 200, body);
}

static void foresee_removal(struct http_call *call)
{
    const struct source *source = api_source(call);
    if (source)
        reply_with(call, "effects", source_removal_effects(source));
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
    reply_with(call, "sources", sources_to_json());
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
#define SETTINGS                                                                                   \
    "branch username token deploy_key host_key encoding refresh_every_ms " AUDIENCE_FIELDS " "     \
    "overrides.pattern overrides.action overrides.confirmed"

const struct route source_routes[] = {
    {"GET", SOURCES, ACCESS_VIEWER, list_sources, NULL, NULL},
    {"POST", SOURCES, ACCESS_ADMIN, add_source, NULL, "source_added",
     "location name file_name " SETTINGS},
    {"GET", SOURCES "/{name}", ACCESS_VIEWER, get_source, NULL, NULL},
    {"PATCH", SOURCES "/{name}", ACCESS_ADMIN, change_source, NULL, "source_changed", SETTINGS},
    {"DELETE", SOURCES "/{name}", ACCESS_ADMIN, remove_source, NULL, "source_removed"},
    {"GET", SOURCES "/{name}/removal", ACCESS_ADMIN, foresee_removal, NULL, NULL},
    {"POST", SOURCES "/{name}/refresh", ACCESS_ADMIN, refresh_source, NULL, "source_refreshed"},
    {"PUT", SOURCES "/{name}/upload", ACCESS_ADMIN, api_upload_source, NULL, "source_uploaded",
     ROUTE_ANY_BODY},
    /* It shows which files hold secrets. */
    {"GET", SOURCES "/{name}/files", ACCESS_ADMIN, api_list_source_files, NULL, NULL},
    {0},
};
