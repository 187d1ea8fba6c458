#include "webgui/sources/limit.h"

#include "lib/common/clock.h"
#include "webgui/access/keys.h"

static bool has_key(const struct source_limit *limit, int64_t id)
{
    for (size_t i = 0; i < limit->n_keys; i++)
        if (limit->key_ids[i] == id)
            return true;
    return false;
}

static void add_key(struct source_limit *limit, int64_t id)
{
    if (!has_key(limit, id))
        *ARRAY_PUSH(limit->key_ids, limit->n_keys) = id;
}

static bool is_held_by(const struct key *key, const char *person)
{
    return key->owner[0] && str_eq(key->owner, person) &&
           (!key->expires_ms || key->expires_ms > wall_ms());
}

bool source_limit_admits(const struct source_limit *limit, const struct caller *caller)
{
    if (!limit->limited || caller->kind == CALLER_ADMIN)
        return true;
    if (caller->kind == CALLER_KEY)
        return has_key(limit, caller->key_id);
    for (size_t i = 0; caller->by_single_sign_on && i < keys_count(); i++)
        if (is_held_by(keys_at(i), caller->name) && has_key(limit, keys_at(i)->id))
            return true;
    return false;
}

static int add_named_key(struct source_limit *limit, const char *name, struct err *err)
{
    for (size_t i = 0; name && i < keys_count(); i++) {
        if (str_eq(keys_at(i)->name, name)) {
            add_key(limit, keys_at(i)->id);
            return 0;
        }
    }
    if (!name)
        return fail_invalid(err, "\"keys\" must be a list of keys' names");
    return fail_invalid(err, "there is no key \"%.100s\"" REMEDY "`kennel key list` shows them",
                        name);
}

int source_limit_read(const struct json *body, const struct source_limit *old,
                      struct source_limit *limit, struct err *err)
{
    const struct json *names = NULL;
    *limit = (struct source_limit){0};
    if (json_read_typed(body, "keys", JSON_ARRAY, &names, err) < 0)
        return -1;
    limit->limited = names || old->limited;
    limit->undecided =
        old->undecided && !names && json_type(json_get(body, "limited")) != JSON_BOOL;
    if (json_read_bool(body, "limited", &limit->limited, err) < 0)
        return -1;
    if (!limit->limited && json_first(names))
        return fail_invalid(err, "a source that is open to everyone takes no list of keys");
    if (json_count(names) > KEYS_MAX)
        return fail_invalid(err, "\"keys\" may have up to %d names", KEYS_MAX);
    for (size_t i = 0; limit->limited && !names && i < old->n_keys; i++)
        add_key(limit, old->key_ids[i]);
    JSON_EACH (name, names)
        if (add_named_key(limit, json_as_str(name, NULL), err) < 0)
            return -1;
    return 0;
}

void source_limit_show(const struct source_limit *limit, struct json *source)
{
    json_set_bool(source, "limited", limit->limited);
    struct json *names = json_set_array(source, "keys");
    for (size_t i = 0; i < limit->n_keys; i++) {
        const struct key *key = keys_find_by_id(limit->key_ids[i]);
        if (key)
            json_push(names, json_new_str(key->name));
    }
}

void source_limit_store(const struct source_limit *limit, struct json *record)
{
    if (limit->undecided)
        return;
    json_set_bool(record, "limited", limit->limited);
    struct json *ids = limit->limited ? json_set_array(record, "key_ids") : NULL;
    for (size_t i = 0; ids && i < limit->n_keys; i++)
        json_push(ids, json_new_int(limit->key_ids[i]));
}

struct source_limit source_limit_load(const struct json *record)
{
    struct source_limit limit = {.limited = json_bool(record, "limited", true),
                                 .undecided = !json_get(record, "limited")};
    JSON_EACH (id, json_get(record, "key_ids"))
        add_key(&limit, json_as_int(id, 0));
    return limit;
}
