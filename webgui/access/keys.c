#include "webgui/access/keys.h"

#include "lib/common/clock.h"
#include "lib/common/fields.h"
#include "lib/common/hash.h"
#include "webgui/access/people.h"
#include "webgui/http/http.h"

#include <stdio.h>

#define MINUTE_MS 60000

static const struct field key_fields[] = {
    FIELD(struct key, id, FIELD_INT64),
    FIELD(struct key, name, FIELD_CHARS),
    FIELD(struct key, hint, FIELD_CHARS),
    FIELD(struct key, created_ms, FIELD_INT64),
    FIELD(struct key, expires_ms, FIELD_INT64),
    FIELD(struct key, last_used_ms, FIELD_INT64),
    {0},
};

static struct key *keys;
static size_t n_keys;
static bool ever_issued;
static void (*on_use)(void);

int keys_load(void (*used)(void), struct err *err)
{
    on_use = used;
    struct json *rows = db_run_now("SELECT * FROM keys ORDER BY id", NULL, err);
    if (!rows)
        return -1;
    ever_issued = json_first(rows) != NULL;
    JSON_EACH (row, rows)
        if (json_int(row, "revoked_ms", 0) == 0)
            keys_add(row);
    json_free(rows);
    return 0;
}

struct key *keys_add(const struct json *row)
{
    struct key *key = ARRAY_PUSH(keys, n_keys);
    struct err ignored;
    fields_from_json(key_fields, key, row, &ignored);
    fields_from_json(limits_fields, &key->limits, row, &ignored);
    key->person_id = json_int(row, "person_id", 0);
    STR_COPY(key->hash.hex, json_str(row, "hash", ""));
    ever_issued = true;
    return key;
}

void keys_remove(struct key *key)
{
    json_free(key->last_failure);
    n_keys--;
    memmove(key, key + 1, (size_t)(keys + n_keys - key) * sizeof *key);
}

void keys_forget(int64_t person_id)
{
    for (size_t i = n_keys; i-- > 0;)
        if (keys[i].person_id == person_id)
            keys_remove(&keys[i]);
}

size_t keys_count(void)
{
    return n_keys;
}

struct key *keys_at(size_t index)
{
    return &keys[index];
}

/* `last_found` has where keys were at their last use, which is only a guess at where they are. */
struct key *keys_find_by_hash(const struct secret_hash *hash)
{
    static uint16_t last_found[4 * KEYS_MAX];
    uint16_t *guess = &last_found[str_hash(0, hash->hex) % ARRAY_LEN(last_found)];
    if (*guess < n_keys && secret_hash_eq(&keys[*guess].hash, hash))
        return &keys[*guess];
    for (size_t i = 0; i < n_keys; i++) {
        if (secret_hash_eq(&keys[i].hash, hash)) {
            *guess = (uint16_t)i;
            return &keys[i];
        }
    }
    return NULL;
}

static int compare_ids(const void *id, const void *key)
{
    int64_t wanted = *(const int64_t *)id, its = ((const struct key *)key)->id;
    return (wanted > its) - (wanted < its);
}

/* Keys are added in the order of their ids. */
struct key *keys_find_by_id(int64_t id)
{
    return keys ? bsearch(&id, keys, n_keys, sizeof *keys, compare_ids) : NULL;
}

struct key_name key_full_name(const struct key *key)
{
    const struct principal *person = principal_with_id(key->person_id);
    struct key_name name;
    snprintf(name.text, sizeof name.text, "%s%s%s", person ? person->name : "", person ? "/" : "",
             key->name);
    return name;
}

struct key *keys_find_by_name(const char *name, struct err *err)
{
    struct key *best = NULL;
    int best_fit = 0, n_best = 0;
    for (size_t i = 0; i < n_keys; i++) {
        if (!str_ends_with(name, keys[i].name))
            continue;
        int fit = str_eq(key_full_name(&keys[i]).text, name) ? 2 : str_eq(keys[i].name, name);
        if (fit > best_fit)
            best = &keys[i], best_fit = fit, n_best = 0;
        n_best += fit == best_fit;
    }
    if (!best)
        err_set(err, ERR_NOT_FOUND,
                "there is no key \"%.100s\"" REMEDY "`kennel key list` shows them", name);
    else if (n_best > 1)
        err_set(err, ERR_CONFLICT, "%d keys are called \"%s\"" REMEDY "say whose, as in %s", n_best,
                name, key_full_name(best).text);
    return n_best == 1 ? best : NULL;
}

bool keys_ever_issued(void)
{
    return ever_issued;
}

struct json *key_to_json(const struct key *key)
{
    struct json *object = json_new_object();
    fields_to_json(key_fields, key, object);
    limits_to_json(&key->limits, object);
    if (!key->expires_ms)
        json_set(object, "expires_ms", NULL);
    if (!key->last_used_ms)
        json_set(object, "last_used_ms", NULL);
    json_remove(object, "tokens_per_day");
    const struct principal *person = principal_with_id(key->person_id);
    json_set_str(object, "owner", person ? person->name : NULL);
    return object;
}

void key_note_outcome(struct key *key, const char *method, const char *path, const struct err *err)
{
    if (!err) {
        key->answered_ms = wall_ms();
        return;
    }
    char *request = xasprintf("%.16s %.200s", method, path);
    json_free(key->last_failure);
    key->last_failure = json_new_object();
    json_set_int(key->last_failure, "time_ms", wall_ms());
    json_set_str(key->last_failure, "request", request);
    json_set_int(key->last_failure, "status", http_status_of(err->code));
    json_set_str(key->last_failure, "message", err->message);
    free(request);
}

void key_add_outcome(const struct key *key, struct json *object)
{
    json_set(object, "answered_ms", key->answered_ms ? json_new_int(key->answered_ms) : NULL);
    json_set(object, "last_failure", key->last_failure ? json_copy(key->last_failure) : NULL);
}

void key_touch(struct key *key)
{
    key->last_used_ms = wall_ms();
    if (key->last_used_ms - key->use_stored_ms < MINUTE_MS)
        return;
    key->use_stored_ms = key->last_used_ms;
    db_run("UPDATE keys SET last_used_ms = ? WHERE id = ?",
           db_values("ii", key->last_used_ms, key->id), NULL, NULL);
    on_use();
}
