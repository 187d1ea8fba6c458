#include "webgui/access/key_routes.h"

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/access/keys.h"
#include "webgui/access/people.h"
#include "webgui/http/http.h"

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
    return key->person_id ? key->person_id == caller->person_id : key->id == caller->key_id;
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

static int check_room(const struct caller *caller, struct err *err)
{
    size_t n_owned = 0;
    for (size_t i = 0; i < keys_count(); i++)
        n_owned += owns(caller, keys_at(i));
    if (caller->kind != CALLER_ADMIN && n_owned >= KEYS_MAX_A_PERSON)
        return fail_as(err, ERR_CONFLICT, "you have the limit of %d keys" REMEDY "revoke one first",
                       KEYS_MAX_A_PERSON);
    if (keys_count() >= KEYS_MAX)
        return fail_as(err, ERR_CONFLICT,
                       "the server has its limit of %d keys" REMEDY "revoke one first", KEYS_MAX);
    return 0;
}

/* An admin's is a service's, unless it names a person. Anyone else's is their own. */
static int read_owner(const struct json *body, const struct caller *caller, struct key *key,
                      struct err *err)
{
    const char *name = NULL;
    if (json_read_str(body, "owner", &name, err) < 0)
        return -1;
    if (caller->key_id)
        return fail_as(err, ERR_FORBIDDEN,
                       "a key cannot make another, which would outlive it" REMEDY
                       "sign in with your account, or ask the admin for an invitation");
    if (caller->kind != CALLER_ADMIN && name && !str_eq(name, caller->name))
        return fail_as(err, ERR_FORBIDDEN, "only an admin makes keys for other people");
    const struct principal *person = name ? principal_find(name, false, err) : NULL;
    if (name && !person)
        return -1;
    if (person && person->disabled)
        return fail_as(err, ERR_CONFLICT, "%s is disabled" REMEDY "enable them first", name);
    key->person_id = person ? person->id : caller->kind == CALLER_ADMIN ? 0 : caller->person_id;
    return 0;
}

static int read_new_key(struct http_call *call, struct key *key, struct err *err)
{
    const struct json *body = http_json(call, err);
    const char *name = "";
    int64_t life_ms = 0;
    if (!body || json_read_str(body, "name", &name, err) < 0 ||
        access_check_name(name, "a key", KEY_NAME_MAX_BYTES, err) < 0 ||
        json_read_int64(body, "expires_in_ms", 0, KEY_MAX_LIFE_MS, &life_ms, err) < 0 ||
        fields_from_json(limits_fields, &key->limits, body, err) < 0 ||
        read_owner(body, http_caller(call), key, err) < 0)
        return -1;
    STR_COPY(key->name, name);
    key->created_ms = wall_ms();
    key->expires_ms = life_ms ? key->created_ms + life_ms : 0;
    return check_room(http_caller(call), err);
}

static void fail_to_store(struct http_call *call, const struct err *err)
{
    if (err->code == ERR_CONFLICT)
        http_fail_as(call, ERR_CONFLICT,
                     "a key of that name exists; choose another name, or revoke that key first");
    else
        http_fail(call, err);
}

/* If the key's person was disabled during the write, the stored key has been revoked. */
static void finish(struct key_change *change, struct key *key)
{
    const struct principal *person = key ? principal_with_id(key->person_id) : NULL;
    if (key && key->person_id && (!person || person->disabled))
        keys_remove(key);
    people_changed();
    free(change);
}

static void key_stored(void *context, const struct json *rows, const struct err *err)
{
    struct key_change *change = context;
    struct key *key = rows ? keys_add(json_first(rows)) : NULL;
    if (change->call && key) {
        struct json *body = key_to_json(key);
        json_set_str(body, "key", change->secret.text);
        http_reply_json(change->call, 201, body);
    } else if (change->call) {
        fail_to_store(change->call, err);
    }
    finish(change, key);
}

static void post_key(struct http_call *call)
{
    struct key key = {0};
    struct err err;
    if (read_new_key(call, &key, &err) < 0) {
        http_fail(call, &err);
        return;
    }
    const struct principal *person = principal_with_id(key.person_id);
    struct key_change *change = xcalloc(1, sizeof *change);
    change->secret = secret_new("kennel_");
    const char *secret = change->secret.text;
    http_audit_subject(call, key_full_name(&key).text);
    http_hold(call, &change->call);
    db_run("INSERT INTO keys (name, person_id, owner, hash, hint, created_ms, expires_ms,"
           " requests_per_minute, max_concurrent) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING *",
           db_values("sisssiiii", key.name, key.person_id, person ? person->name : NULL,
                     secret_hash(secret).hex, secret + strlen(secret) - KEY_HINT_LEN,
                     key.created_ms, key.expires_ms, (int64_t)key.limits.requests_per_minute,
                     (int64_t)key.limits.max_concurrent),
           key_stored, change);
}

/* One that the caller may change. A name comes before an id, unless the call says ?by=id. */
static struct key *named_key(const struct http_call *call, struct err *err)
{
    const struct caller *caller = http_caller(call);
    const char *wanted = http_path_parameter(call);
    bool by_id = str_eq(http_query(call, "by"), "id"), is_admin = caller->kind == CALLER_ADMIN;
    struct key *key = NULL;
    if (!by_id && is_admin && !(key = keys_find_by_name(wanted, err)) && err->code == ERR_CONFLICT)
        return NULL;
    for (size_t i = 0; !by_id && !is_admin && i < keys_count(); i++)
        if (owns(caller, keys_at(i)) && str_eq(keys_at(i)->name, wanted))
            key = keys_at(i);
    int64_t id;
    if (!key && parse_int(wanted, 1, INT64_MAX, &id, err) == 0)
        key = keys_find_by_id(id);
    if (key && (is_admin || owns(caller, key)))
        return key;
    err_set(err, ERR_NOT_FOUND, "you have no key \"%.100s\"" REMEDY "`kennel key list` shows them",
            wanted);
    return NULL;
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
    people_changed();
    free(change);
}

static void delete_key(struct http_call *call)
{
    struct err err;
    struct key *key = named_key(call, &err);
    if (!key) {
        http_fail(call, &err);
        return;
    }
    struct key_change *change = xcalloc(1, sizeof *change);
    change->id = key->id;
    key->hash = (struct secret_hash){""};
    people_changed();
    http_audit_subject(call, key_full_name(key).text);
    http_hold(call, &change->call);
    db_run("UPDATE keys SET revoked_ms = ? WHERE id = ?", db_values("ii", wall_ms(), key->id),
           key_revoked, change);
}

static void key_given(void *context, const struct json *rows, const struct err *err)
{
    struct key_change *change = context;
    struct key *key = rows ? keys_find_by_id(change->id) : NULL;
    if (key)
        key->person_id = json_int(json_first(rows), "person_id", 0);
    if (change->call && rows)
        http_reply_json(change->call, 200, key ? key_to_json(key) : json_new_object());
    else if (change->call)
        fail_to_store(change->call, err);
    finish(change, key);
}

/* For the keys that were issued before their holders were people here. */
static void patch_key(struct http_call *call)
{
    struct err err;
    struct key given = {0}, *key = named_key(call, &err);
    const struct json *body = key ? http_json(call, &err) : NULL;
    if (!body || read_owner(body, http_caller(call), &given, &err) < 0) {
        http_fail(call, &err);
        return;
    }
    if (key->person_id || !given.person_id) {
        http_fail_as(call, ERR_INVALID_REQUEST,
                     "only a service's key can be given away, to the person in \"owner\"");
        return;
    }
    struct key_change *change = xcalloc(1, sizeof *change);
    change->id = key->id;
    STR_COPY(given.name, key->name);
    http_audit_subject(call, key_full_name(&given).text);
    http_hold(call, &change->call);
    db_run("UPDATE keys SET person_id = ?, owner = ? WHERE id = ? RETURNING person_id",
           db_values("isi", given.person_id, json_str(body, "owner", NULL), key->id), key_given,
           change);
}

const struct route key_routes[] = {
    {"GET", "/admin/api/keys", ACCESS_MEMBER, get_keys, NULL, NULL},
    {"POST", "/admin/api/keys", ACCESS_MEMBER, post_key, NULL, "key_issued",
     "name owner expires_in_ms requests_per_minute max_concurrent"},
    {"PATCH", "/admin/api/keys/{name...}", ACCESS_ADMIN, patch_key, NULL, "key_given", "owner"},
    {"DELETE", "/admin/api/keys/{name...}", ACCESS_MEMBER, delete_key, NULL, "key_revoked"},
    {0},
};
