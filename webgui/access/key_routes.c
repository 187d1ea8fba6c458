#include "webgui/access/key_routes.h"

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/access/keys.h"
#include "webgui/http/http.h"
#include "webgui/records/events.h"
#include "webgui/store/db.h"

#define KEY_NAME_MAX_BYTES 100
#define KEYS_MAX_A_PERSON 20
#define KEY_MAX_LIFE_MS (INT64_C(100) * 365 * 24 * 3600 * 1000)
#define KEY_HINT_LEN 4

/* A change on its way to the disk. */
struct key_change {
    struct http_call *call;
    struct secret secret;
    int64_t id;
};

static bool owns(const struct caller *caller, const struct key *key)
{
    return caller->by_single_sign_on && str_eq(key->owner, caller->name);
}

static void get_keys(struct http_call *call)
{
    const struct caller *caller = http_caller(call);
    struct json *body = json_new_object(), *list = json_set_array(body, "keys");
    for (size_t i = 0; i < keys_count(); i++) {
        if (caller->kind == CALLER_USER && !owns(caller, keys_at(i)))
            continue;
        struct json *entry = key_to_json(keys_at(i));
        if (caller->kind == CALLER_ADMIN || owns(caller, keys_at(i)))
            key_add_outcome(keys_at(i), entry);
        json_push(list, entry);
    }
    http_reply_json(call, 200, body);
}

static int check_name(const char *name, struct err *err)
{
    if (name[strspn(name, " .")] == '\0' || strlen(name) > KEY_NAME_MAX_BYTES)
        return fail_invalid(err, "a key needs a \"name\" of 1 to %d bytes, such as its user's",
                            KEY_NAME_MAX_BYTES);
    for (const char *at = name; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7F)
            return fail_invalid(err, "a key's name may hold no control character");
    return 0;
}

static int check_room(const struct caller *caller, struct err *err)
{
    size_t n_owned = 0;
    for (size_t i = 0; i < keys_count(); i++)
        n_owned += owns(caller, keys_at(i));
    if (caller->kind != CALLER_ADMIN && n_owned >= KEYS_MAX_A_PERSON)
        return fail_as(err, ERR_CONFLICT, "you have the limit of %d keys; revoke one first",
                       KEYS_MAX_A_PERSON);
    if (keys_count() >= KEYS_MAX)
        return fail_as(err, ERR_CONFLICT, "the server has its limit of %d keys; revoke one first",
                       KEYS_MAX);
    return 0;
}

static int read_new_key(struct http_call *call, struct key *key, struct err *err)
{
    const struct json *body = http_json(call, err);
    const char *name = "";
    int64_t life_ms = 0;
    if (!body || json_read_str(body, "name", &name, err) < 0 || check_name(name, err) < 0 ||
        json_read_int64(body, "expires_in_ms", 0, KEY_MAX_LIFE_MS, &life_ms, err) < 0 ||
        json_read_int(body, "requests_per_minute", 0, 1000000, &key->requests_per_minute, err) <
            0 ||
        json_read_int(body, "max_concurrent", 0, 10000, &key->max_concurrent, err) < 0)
        return -1;
    STR_COPY(key->name, name);
    key->created_ms = wall_ms();
    key->expires_ms = life_ms ? key->created_ms + life_ms : 0;
    return check_room(http_caller(call), err);
}

static void key_stored(void *context, const struct json *rows, const struct err *err)
{
    struct key_change *change = context;
    const struct key *key = rows ? keys_add(json_first(rows)) : NULL;
    if (change->call && key) {
        struct json *body = key_to_json(key);
        json_set_str(body, "key", change->secret.text);
        http_reply_json(change->call, 201, body);
    } else if (change->call && err->code == ERR_CONFLICT) {
        http_fail_as(change->call, ERR_CONFLICT,
                     "a key of that name exists; choose another name, or revoke that key first");
    } else if (change->call) {
        http_fail(change->call, err);
    }
    status_changed();
    free(change);
}

static void post_key(struct http_call *call)
{
    struct key key = {0};
    struct err err;
    if (read_new_key(call, &key, &err) < 0) {
        http_fail(call, &err);
        return;
    }
    const struct caller *caller = http_caller(call);
    struct key_change *change = xcalloc(1, sizeof *change);
    change->secret = secret_new("kennel_");
    const char *secret = change->secret.text;
    http_audit_subject(call, key.name);
    http_hold(call, &change->call);
    db_run("INSERT INTO keys (name, owner, hash, hint, created_ms, expires_ms, requests_per_minute,"
           " max_concurrent) VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING *",
           db_values("ssssiiii", key.name, caller->kind == CALLER_ADMIN ? NULL : caller->name,
                     secret_hash(secret).hex, secret + strlen(secret) - KEY_HINT_LEN,
                     key.created_ms, key.expires_ms, (int64_t)key.requests_per_minute,
                     (int64_t)key.max_concurrent),
           key_stored, change);
}

/* A name comes before an id, unless the call says ?by=id. */
static struct key *named_key(const struct http_call *call)
{
    const char *wanted = http_path_parameter(call);
    bool by_id = str_eq(http_query(call, "by"), "id");
    for (size_t i = 0; !by_id && i < keys_count(); i++)
        if (str_eq(keys_at(i)->name, wanted))
            return keys_at(i);
    int64_t id;
    struct err ignored;
    return parse_int(wanted, 1, INT64_MAX, &id, &ignored) == 0 ? keys_find_by_id(id) : NULL;
}

static void key_revoked(void *context, const struct json *rows, const struct err *err)
{
    struct key_change *change = context;
    struct key *key = keys_find_by_id(change->id);
    /* Where the disk has failed, the key stays in the list, so that revoking can be tried again. */
    if (key && rows)
        keys_remove(key);
    if (change->call && rows)
        http_reply_json(change->call, 200, json_new_object());
    else if (change->call)
        http_fail_as(change->call, err->code,
                     "the key is refused now, but would work again after a restart: %s",
                     err->message);
    status_changed();
    free(change);
}

static void delete_key(struct http_call *call)
{
    const struct caller *caller = http_caller(call);
    struct key *key = named_key(call);
    if (!key || (caller->kind != CALLER_ADMIN && !owns(caller, key))) {
        http_fail_as(call, ERR_NOT_FOUND,
                     "you have no key \"%.100s\"; `kennel key list` shows them",
                     http_path_parameter(call));
        return;
    }
    struct key_change *change = xcalloc(1, sizeof *change);
    change->id = key->id;
    key->hash = (struct secret_hash){""};
    http_audit_subject(call, key->name);
    http_hold(call, &change->call);
    db_run("UPDATE keys SET revoked_ms = ? WHERE id = ?", db_values("ii", wall_ms(), key->id),
           key_revoked, change);
}

const struct route key_routes[] = {
    {"GET", "/admin/api/keys", ACCESS_MEMBER, get_keys, NULL, NULL},
    {"POST", "/admin/api/keys", ACCESS_MEMBER, post_key, NULL, "key_issued",
     "name expires_in_ms requests_per_minute max_concurrent"},
    {"DELETE", "/admin/api/keys/{name...}", ACCESS_MEMBER, delete_key, NULL, "key_revoked"},
    {0},
};
