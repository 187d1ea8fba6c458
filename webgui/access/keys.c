#include "webgui/access/keys.h"

#include "lib/common/clock.h"
#include "lib/common/fields.h"
#include "lib/common/hash.h"
#include "webgui/http/http.h"
#include "webgui/records/events.h"
#include "webgui/store/db.h"

#include <math.h>

#define MINUTE_MS 60000

static const struct field key_fields[] = {
    FIELD(struct key, id, FIELD_INT64),           FIELD(struct key, name, FIELD_CHARS),
    FIELD(struct key, owner, FIELD_CHARS),        FIELD(struct key, hint, FIELD_CHARS),
    FIELD(struct key, created_ms, FIELD_INT64),   FIELD(struct key, expires_ms, FIELD_INT64),
    FIELD(struct key, last_used_ms, FIELD_INT64), FIELD(struct key, requests_per_minute, FIELD_INT),
    FIELD(struct key, max_concurrent, FIELD_INT), {0},
};

static struct key *keys;
static size_t n_keys;
static bool ever_issued;

int keys_load(struct err *err)
{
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

bool keys_ever_issued(void)
{
    return ever_issued;
}

struct json *key_to_json(const struct key *key)
{
    struct json *object = json_new_object();
    fields_to_json(key_fields, key, object);
    for (const struct field *field = key_fields; field->key; field++)
        if (json_int(object, field->key, 1) == 0 || str_eq(json_str(object, field->key, NULL), ""))
            json_set(object, field->key, NULL);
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
    status_changed();
}

static int spend_request(struct key *key, int64_t now_ms, struct err *err)
{
    double per_ms = (double)key->requests_per_minute / MINUTE_MS;
    key->spent_requests =
        fmax(0, key->spent_requests - (double)(now_ms - key->spent_at_ms) * per_ms);
    key->spent_at_ms = now_ms;
    double excess = key->spent_requests + 1 - key->requests_per_minute;
    if (excess <= 1e-9) {
        key->spent_requests++;
        return 0;
    }
    int wait_s = (int)ceil(excess / per_ms / 1000);
    err_set(err, ERR_RATE_LIMITED,
            "the key \"%s\" may send %d requests a minute; try again in %d s, or ask the admin for "
            "a key with a higher limit",
            key->name, key->requests_per_minute, wait_s);
    err->retry_after_s = wait_s;
    return -1;
}

int key_begin_request(struct key *key, int64_t now_ms, struct err *err)
{
    if (key->max_concurrent && key->n_running >= key->max_concurrent)
        return fail_as(
            err, ERR_RATE_LIMITED,
            "the key \"%s\" may run %d requests at once; wait for one to end, or ask the "
            "admin for a key with a higher limit",
            key->name, key->max_concurrent);
    if (key->requests_per_minute && spend_request(key, now_ms, err) < 0)
        return -1;
    key->n_running++;
    return 0;
}

void key_end_request(struct key *key)
{
    key->n_running--;
}
