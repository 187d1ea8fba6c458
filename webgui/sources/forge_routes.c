/* The admin API of forges. Only admins see them, since their lists name private repositories. */
#include <strings.h>

#include "lib/common/clock.h"
#include "lib/common/decode.h"
#include "lib/common/units.h"
#include "lib/corpus/location.h"
#include "webgui/sources/change.h"
#include "webgui/sources/forge.h"

#define MAX_TOKEN_BYTES (4 * KIB)
#define DEFAULT_REFRESH_MS (15 * INT64_C(60000))

struct forge *api_forge(struct http_call *call)
{
    struct forge *forge = forge_named(http_path_parameter(call));
    if (forge && forge->repositories && !forge->removed)
        return forge;
    http_fail_as(call, ERR_NOT_FOUND,
                 "there is no forge \"%.200s\"" REMEDY "`kennel forge list` shows them",
                 http_path_parameter(call));
    return NULL;
}

/* It goes into a header. An empty one is none. */
static int read_token(const char *given, char **token, struct err *err)
{
    struct buf text = {0};
    int rc = decode_secret(given, strlen(given), &text, err);
    for (size_t i = 0; rc == 0 && i < text.len; i++)
        if (text.data[i] <= ' ' || text.data[i] > '~' || i >= MAX_TOKEN_BYTES)
            rc = fail_invalid(err, "a token is one word of ASCII, of at most 4 KiB" REMEDY
                                   "give the token alone");
    *token = rc == 0 && text.len ? xstrdup(text.data) : NULL;
    buf_release(&text);
    return rc;
}

/* Changes nothing unless all of it is valid. */
static int apply(struct http_call *call, const struct json *body, struct forge *forge,
                 struct err *err)
{
    const char *given = NULL;
    char *token = NULL;
    struct audience limit = {0};
    int64_t every_ms = forge->refresh_every_ms;
    bool adds_new = forge->adds_new, opens_private = forge->opens_private;
    if (json_read_str(body, "token", &given, err) < 0 ||
        json_read_bool(body, "adds_new", &adds_new, err) < 0 ||
        json_read_bool(body, "opens_private", &opens_private, err) < 0 ||
        source_read_refresh(body, &every_ms, err) < 0 ||
        audience_read(body, &forge->limit, &limit, err) < 0 ||
        (given && read_token(given, &token, err) < 0) ||
        (given && forge->repositories && forge_store_secret(forge, FORGE_TOKEN, token, err) < 0)) {
        audience_release(&limit);
        free(token);
        return -1;
    }
    forge->opens_private = opens_private;
    audience_replace(&forge->limit, limit, http_caller(call), "forge", forge->name);
    forge->refresh_every_ms = every_ms;
    forge->adds_new = adds_new;
    if (!given)
        return 0;
    free(forge->token);
    forge->token = token;
    forge->not_before_ms = 0;
    return forge_share_token(forge, err);
}

/* The call is answered with the outcome. */
static void list_for(struct http_call *call, struct forge *forge)
{
    int64_t left_ms = forge->not_before_ms - wall_ms();
    if (left_ms > 0) {
        struct err err;
        err_set(&err, ERR_RATE_LIMITED, "the forge's rate limit is reached" REMEDY "wait %s",
                format_duration(left_ms).text);
        err.retry_after_s = (int)(left_ms / 1000) + 1;
        http_fail(call, &err);
    } else if (forge->waiter) {
        http_fail_as(call, ERR_CONFLICT, "%s is being listed already", forge->name);
    } else {
        http_hold(call, &forge->waiter);
        forge_ask(forge);
    }
}

static struct forge *read_new(const struct json *body, struct err *err)
{
    struct forge_place place;
    char stem[ROW_NAME_BYTES];
    const char *name = stem;
    if (forge_place_read(body, &place, err) < 0)
        return NULL;
    location_stem(place.owner, stem, sizeof stem);
    if (json_read_str(body, "name", &name, err) < 0 || rows_check_name(name, err) < 0)
        return NULL;
    if (forge_named(name)) {
        err_set(err, ERR_CONFLICT, "there is a forge %s already" REMEDY "give another name", name);
        return NULL;
    }
    if (all_forges.count >= MAX_FORGES) {
        err_set(err, ERR_INVALID_REQUEST, "there are %d forges, the limit" REMEDY "remove one",
                MAX_FORGES);
        return NULL;
    }
    struct forge *forge = forge_new(name);
    forge->place = place;
    forge->refresh_every_ms = DEFAULT_REFRESH_MS;
    return forge;
}

static void add_forge(struct http_call *call)
{
    struct err err;
    const struct json *body = http_json(call, &err);
    struct forge *forge = body ? read_new(body, &err) : NULL;
    if (forge && apply(call, body, forge, &err) == 0) {
        http_audit_subject(call, forge->name);
        list_for(call, forge);
        return;
    }
    if (forge)
        forge_forget(forge);
    http_fail(call, &err);
}

static void reply_saved(struct http_call *call, const struct forge *forge)
{
    forge_save(forge, (struct receipt){call, 200, forge_to_json(forge, true)});
}

static void change_forge(struct http_call *call)
{
    struct err err;
    struct forge *forge = api_forge(call);
    if (!forge)
        return;
    const struct json *body = http_json(call, &err);
    if (!body || apply(call, body, forge, &err) < 0) {
        http_fail(call, &err);
        return;
    }
    if (json_get(body, "token"))
        forge_ask(forge);
    reply_saved(call, forge);
}

/* By its path, with or without the owner. */
static const struct json *find_repository(const struct forge *forge, const char *name,
                                          struct err *err)
{
    char *whole = xasprintf("%s/%s", forge->place.owner, name);
    const struct json *each = json_first(forge->repositories);
    while (each && strcasecmp(json_str(each, "path", ""), name) != 0 &&
           strcasecmp(json_str(each, "path", ""), whole) != 0)
        each = json_next(each);
    free(whole);
    if (!each)
        err_set(err, ERR_NOT_FOUND,
                "%s lists no repository \"%.200s\"" REMEDY "`kennel forge show %s` asks it again",
                forge->name, name, forge->name);
    return each;
}

/* Without `by`, it only checks that all of them can be added. */
static int pick(const struct forge *forge, const struct json *names, const struct audience *limit,
                const struct caller *by, struct err *err)
{
    size_t n_sources = all_sources.count;
    if (!json_first(names) || json_count(names) > MAX_SOURCES)
        return fail_invalid(err, "name from 1 to %d repositories, not %zu", MAX_SOURCES,
                            json_count(names));
    JSON_EACH (name, names) {
        const struct json *repository = find_repository(forge, json_as_str(name, ""), err);
        if (!repository)
            return -1;
        if (forge_source_of(forge, json_str(repository, "path", "")))
            continue;
        if (++n_sources > MAX_SOURCES)
            return fail_invalid(
                err, "that would make more than %d sources, the limit" REMEDY "pick fewer",
                MAX_SOURCES);
        if (by && forge_add_source(forge, repository, limit->undecided ? NULL : limit, by, err) < 0)
            return -1;
    }
    return 0;
}

static void pick_repositories(struct http_call *call)
{
    struct err err;
    const struct forge *forge = api_forge(call);
    if (!forge)
        return;
    const struct json *body = http_json(call, &err), *names = NULL;
    struct audience limit = {0};
    if (!body || json_read_typed(body, "repositories", JSON_ARRAY, &names, &err) < 0 ||
        audience_read(body, &(struct audience){.undecided = true}, &limit, &err) < 0 ||
        pick(forge, names, &limit, NULL, &err) < 0 ||
        pick(forge, names, &limit, http_caller(call), &err) < 0)
        http_fail(call, &err);
    else
        reply_saved(call, forge);
    audience_release(&limit);
}

static void refresh_forge(struct http_call *call)
{
    struct forge *forge = api_forge(call);
    if (forge)
        list_for(call, forge);
}

static void remove_forge(struct http_call *call)
{
    struct forge *forge = api_forge(call);
    if (!forge)
        return;
    if (forge->waiter)
        http_fail_as(forge->waiter, ERR_CONFLICT, "%s has been removed", forge->name);
    forge->removed = true;
    http_hold(call, &forge->waiter);
    forge_save(forge, (struct receipt){0});
}

static void get_forge(struct http_call *call)
{
    const struct forge *forge = api_forge(call);
    if (forge)
        http_reply_json(call, 200, forge_to_json(forge, true));
}

static void list_forges(struct http_call *call)
{
    struct json *body = json_new_object(), *list = json_set_array(body, "forges");
    FORGE_EACH (forge)
        if (forge->repositories && !forge->removed)
            json_push(list, forge_to_json(forge, false));
    http_reply_json(call, 200, body);
}

#define FORGES "/admin/api/forges"
#define SETTINGS "token adds_new opens_private refresh_every_ms " AUDIENCE_FIELDS

const struct route forge_routes[] = {
    {"GET", FORGES, ACCESS_ADMIN, list_forges, NULL, NULL},
    {"POST", FORGES, ACCESS_ADMIN, add_forge, NULL, "forge_added", "url kind owner name " SETTINGS},
    {"GET", FORGES "/{name}", ACCESS_ADMIN, get_forge, NULL, NULL},
    {"PATCH", FORGES "/{name}", ACCESS_ADMIN, change_forge, NULL, "forge_changed", SETTINGS},
    {"DELETE", FORGES "/{name}", ACCESS_ADMIN, remove_forge, NULL, "forge_removed"},
    {"POST", FORGES "/{name}/refresh", ACCESS_ADMIN, refresh_forge, NULL, "forge_refreshed"},
    {"POST", FORGES "/{name}/sources", ACCESS_ADMIN, pick_repositories, NULL, "repositories_picked",
     "repositories " AUDIENCE_FIELDS},
    {"POST", FORGES "/{name}/webhook", ACCESS_ADMIN, forge_issue_hook_secret, NULL,
     "webhook_secret_issued"},
    {"POST", "/hooks/{name}", ACCESS_PUBLIC, forge_receive_hook, NULL, NULL, ROUTE_ANY_BODY},
    {0},
};
