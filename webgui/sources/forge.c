#include "webgui/sources/forge.h"

#include <strings.h>

#include "lib/common/clock.h"
#include "lib/common/decode.h"
#include "lib/common/fields.h"
#include "lib/common/file.h"
#include "lib/corpus/source.h"
#include "webgui/core/background.h"
#include "webgui/core/config.h"
#include "webgui/records/events.h"
#include "webgui/sources/change.h"

#define MAX_SECRET_BYTES (16 * KIB)
/* A burst of webhooks then costs a few listings. */
#define MIN_GAP_MS 1000

struct list all_forges;

/* For the audit log. */
static const struct caller itself = {.name = "forge"};

static const struct field forge_fields[] = {
    FIELD(struct forge, refresh_every_ms, FIELD_INT64),
    FIELD(struct forge, tried_ms, FIELD_INT64),
    FIELD(struct forge, listed_ms, FIELD_INT64),
    FIELD(struct forge, not_before_ms, FIELD_INT64),
    FIELD(struct forge, adds_new, FIELD_BOOL),
    FIELD(struct forge, opens_private, FIELD_BOOL),
    {0},
};

struct forge *forge_named(const char *name)
{
    FORGE_EACH (forge)
        if (strcasecmp(forge->name, name) == 0)
            return forge;
    return NULL;
}

struct forge *forge_new(const char *name)
{
    struct forge *forge = xcalloc(1, sizeof *forge);
    STR_COPY(forge->name, name);
    list_append(&all_forges, &forge->link);
    return forge;
}

void forge_forget(void *context)
{
    struct forge *forge = context;
    list_remove(&all_forges, &forge->link);
    audience_release(&forge->limit);
    json_free(forge->repositories);
    free(forge->token);
    free(forge->webhook_secret);
    free(forge);
}

int forge_store_secret(const struct forge *forge, const char *file, const char *secret,
                       struct err *err)
{
    char *folder = data_path("forges/%s", forge->name), *path = xasprintf("%s/%s", folder, file);
    int rc = folder_create(folder, err);
    if (rc == 0)
        rc = secret ? file_publish(path, secret, strlen(secret), PUBLISH_SECRET, err)
                    : file_remove_tree(path, err);
    free(path);
    free(folder);
    return rc;
}

static char *read_secret(const struct forge *forge, const char *file)
{
    struct buf secret = {0};
    char *path = data_path("forges/%s/%s", forge->name, file);
    file_read_secret(path, MAX_SECRET_BYTES, &secret, &(struct err){0});
    char *text = secret.len ? xstrdup(secret.data) : NULL;
    buf_release(&secret);
    free(path);
    return text;
}

/* What is both stored and shown. */
static struct json *facts_to_json(const struct forge *forge)
{
    struct json *json = json_new_object();
    json_set_str(json, "name", forge->name);
    json_set_str(json, "kind", forge_kind_names[forge->place.kind]);
    json_set_str(json, "url", forge->place.url);
    json_set_str(json, "owner", forge->place.owner);
    fields_to_json(forge_fields, forge, json);
    json_set(json, "error", failure_to_json(&forge->failure));
    return json;
}

void forge_save(const struct forge *forge, struct receipt receipt)
{
    struct json *record = facts_to_json(forge);
    json_set(record, "repositories", json_copy(forge->repositories));
    json_set_bool(record, "removed", forge->removed);
    audience_store(&forge->limit, record);
    rows_save("forges", forge->name, record, receipt);
}

static int take_row(const char *name, const struct json *record, struct err *err)
{
    struct forge_place place;
    const struct json *repositories = json_get(record, "repositories");
    if (forge_place_read(record, &place, err) < 0)
        return -1;
    struct forge *forge = forge_new(name);
    forge->place = place;
    forge->token = read_secret(forge, FORGE_TOKEN);
    forge->webhook_secret = read_secret(forge, FORGE_WEBHOOK_SECRET);
    forge->limit = audience_load(record);
    forge->repositories = repositories ? json_copy(repositories) : json_new_array();
    forge->removed = json_bool(record, "removed", false);
    failure_from_json(json_get(record, "error"), &forge->failure);
    return fields_from_json(forge_fields, forge, record, err);
}

static bool owns(const struct forge *forge, const struct source *source)
{
    return !source->removed && str_eq(json_str(source->settings, "forge", NULL), forge->name);
}

bool forge_is_source_of(const struct forge *forge, const char *path, const struct source *source)
{
    const char *at = json_str(source->settings, "location", "");
    size_t url_len = strlen(forge->place.url), path_len = strlen(path);
    if (source->removed || strncasecmp(at, forge->place.url, url_len) != 0 || at[url_len] != '/' ||
        strncasecmp(at + url_len + 1, path, path_len) != 0)
        return false;
    at += url_len + 1 + path_len;
    return !*at || str_eq(at, ".git") || str_eq(at, "/");
}

struct source *forge_source_of(const struct forge *forge, const char *path)
{
    SOURCE_EACH (source)
        if (forge_is_source_of(forge, path, source))
            return source;
    return NULL;
}

struct json *forge_to_json(const struct forge *forge, bool with_repositories)
{
    struct json *json = facts_to_json(forge);
    int n_sources = 0;
    SOURCE_EACH (source)
        n_sources += owns(forge, source);
    audience_show(&forge->limit, json);
    json_set_bool(json, "has_token", forge->token);
    json_set_bool(json, "has_webhook", forge->webhook_secret);
    json_set_int(json, "delivered_ms", forge->delivered_ms);
    json_set_int(json, "n_sources", n_sources);
    json_set_int(json, "n_repositories", (int64_t)json_count(forge->repositories));
    struct json *list = with_repositories ? json_set_array(json, "repositories") : NULL;
    JSON_EACH (repository, list ? forge->repositories : NULL) {
        const struct source *source = forge_source_of(forge, json_str(repository, "path", ""));
        json_set_str(json_push(list, json_copy(repository)), "source",
                     source ? source->name : NULL);
    }
    return json;
}

int forge_add_source(const struct forge *forge, const struct json *repository,
                     const struct audience *limit, const struct caller *by, struct err *err)
{
    struct json *body = json_new_object();
    char *location = forge_clone_url(&forge->place, json_str(repository, "path", ""));
    json_set_str(body, "location", location);
    json_set_str(body, "token", forge->token);
    json_set_str(body, "username", forge->place.kind == FORGE_GITHUB ? "x-access-token" : NULL);
    json_set_int(body, "refresh_every_ms", forge->refresh_every_ms);
    audience_show(limit ? limit : &forge->limit, body);
    /* The forge does not show it to everyone, and no admin has said that Kennel may. */
    if (!limit && !forge->opens_private && json_bool(repository, "private", true))
        json_set_bool(body, "limited", true);
    struct source *source = source_put(NULL, body, by ? by : &itself, err);
    if (source) {
        json_set_str(source->settings, "forge", forge->name);
        source_save(source, (struct receipt){0});
    }
    free(location);
    json_free(body);
    return source ? 0 : -1;
}

int forge_share_token(const struct forge *forge, struct err *err)
{
    struct json *change = json_new_object();
    json_set_str(change, "token", forge->token ? forge->token : "");
    int rc = 0;
    SOURCE_EACH (source) {
        if (!owns(forge, source))
            continue;
        if (source_put(source, change, &itself, err))
            source_save(source, (struct receipt){0});
        else
            rc = -1;
    }
    json_free(change);
    return rc;
}

static void follow_rename(const struct forge *forge, const char *from, const char *to)
{
    SOURCE_EACH (source)
        if (owns(forge, source) && forge_is_source_of(forge, from, source)) {
            char *location = forge_clone_url(&forge->place, to);
            json_set_str(source->settings, "location", location);
            free(location);
            source_ask(source, WISH_FETCH);
            source_save(source, (struct receipt){0});
        }
}

static void add_by_itself(const struct forge *forge, const struct json *repository)
{
    struct err err;
    const char *path = json_str(repository, "path", "");
    if (json_bool(repository, "empty", false) || json_bool(repository, "fork", false) ||
        json_bool(repository, "archived", false) || forge_source_of(forge, path))
        return;
    if (forge_add_source(forge, repository, NULL, NULL, &err) < 0)
        event_add(EVENT_ERROR, "forge_failed", NULL, NULL, "cannot add %s: %s", path, err.message);
    else
        event_add(EVENT_INFO, "repository_added", NULL, NULL, "%s is a source now", path);
}

/* A repository is new once, when it first has commits, so a source that was removed stays so.
 * Renames come first, since a new one may have taken an old name. */
static void take_changes(const struct forge *forge, const struct json *list)
{
    const struct json *cursor = json_first(forge->repositories);
    JSON_EACH (now, list) {
        const struct json *before = forge_list_seek(&cursor, json_int(now, "id", 0));
        if (before && !str_eq(json_str(before, "path", ""), json_str(now, "path", "")))
            follow_rename(forge, json_str(before, "path", ""), json_str(now, "path", ""));
    }
    cursor = json_first(forge->repositories);
    JSON_EACH (now, forge->adds_new ? list : NULL)
        if (json_bool(forge_list_seek(&cursor, json_int(now, "id", 0)), "empty", true))
            add_by_itself(forge, now);
}

struct listing {
    struct forge *forge;
    struct forge_place place;
    char *token;
    struct json *list;
    struct err err;
};

static void list_in_background(void *context)
{
    struct listing *listing = context;
    listing->list = forge_list(&listing->place, listing->token, &listing->err);
}

/* Takes the list, which is NULL after a failure. */
static void take_list(struct forge *forge, struct json *list, struct err *err)
{
    bool is_new = !forge->repositories;
    struct http_call *waiter = forge->waiter;
    forge->waiter = NULL;
    if (list && is_new && forge_store_secret(forge, FORGE_TOKEN, forge->token, err) < 0) {
        json_free(list);
        list = NULL;
    }
    forge->tried_ms = wall_ms();
    if (list) {
        if (!is_new)
            take_changes(forge, list);
        json_free(forge->repositories);
        forge->repositories = list;
        forge->listed_ms = forge->tried_ms;
        forge->failure = (struct err){0};
        forge_save(forge, (struct receipt){waiter, is_new ? 201 : 200,
                                           waiter ? forge_to_json(forge, true) : NULL});
        return;
    }
    if (waiter)
        http_fail(waiter, err);
    if (is_new) {
        forge_forget(forge);
        return;
    }
    if (!forge->failure.message[0])
        event_add(EVENT_ERROR, "forge_failed", NULL, NULL, "the forge %s: %s", forge->name,
                  err->message);
    forge->failure = *err;
    forge->is_wanted |= err->code == ERR_RATE_LIMITED;
    forge->not_before_ms = forge->tried_ms + err->retry_after_s * INT64_C(1000);
    forge_save(forge, (struct receipt){0});
}

static void end_listing(void *context)
{
    struct listing *listing = context;
    listing->forge->is_listing = false;
    if (listing->forge->removed)
        json_free(listing->list);
    else
        take_list(listing->forge, listing->list, &listing->err);
    free(listing->token);
    free(listing);
    jobs_step_soon();
}

void forge_ask(struct forge *forge)
{
    forge->is_wanted = true;
    jobs_step_soon();
}

static void follow_schedule(struct forge *forge)
{
    if (!forge->is_wanted && !forge->refresh_every_ms)
        return;
    int64_t gap_ms = forge->waiter ? 0 : forge->is_wanted ? MIN_GAP_MS : forge->refresh_every_ms;
    int64_t left_ms = MAX(forge->tried_ms + gap_ms, forge->not_before_ms) - wall_ms();
    if (left_ms > 0) {
        jobs_step_within(left_ms);
        return;
    }
    struct listing *listing = xmalloc(sizeof *listing);
    *listing = (struct listing){forge, forge->place, .token = xstrdup(forge->token)};
    forge->is_wanted = false;
    forge->is_listing = true;
    run_in_background(list_in_background, end_listing, listing);
}

/* Its sources stay as they are, without the token, and so with no schedule. */
static void erase(struct forge *forge)
{
    SOURCE_EACH (source)
        if (owns(forge, source)) {
            json_remove(source->settings, "forge");
            source->refresh_every_ms = 0;
            source_remove_file(source->name, SOURCE_TOKEN);
            source_read_folder(source, false);
            source_save(source, (struct receipt){0});
        }
    forge->erasing = true;
    rows_erase("forges", forge->name, data_path("forges/%s", forge->name), &forge->waiter,
               forge_forget, forge);
}

static void follow(void)
{
    FORGE_EACH (forge)
        if (!forge->is_listing && !forge->erasing)
            (forge->removed ? erase : follow_schedule)(forge);
}

int forges_start(struct err *err)
{
    jobs_add_follower(follow, NULL);
    return rows_load("forges", take_row, err);
}
