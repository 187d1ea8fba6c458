#include "webgui/access/audience.h"

#include "lib/common/clock.h"
#include "webgui/access/keys.h"
#include "webgui/access/people.h"
#include "webgui/http/hooks.h"

#define MAX_NAMES KEYS_MAX

enum list_kind { PEOPLE, GROUPS, KEYS, N_LISTS };
static const char *const list_names[N_LISTS] = {"people", "groups", "keys"};

static bool holds_one_of(const struct id_set *keys, int64_t person_id)
{
    for (size_t i = 0; i < keys->count; i++) {
        const struct key *key = keys_find_by_id(keys->ids[i]);
        if (key && key->person_id == person_id && (!key->expires_ms || key->expires_ms > wall_ms()))
            return true;
    }
    return false;
}

bool audience_admits(const struct audience *audience, const struct caller *caller)
{
    if (!audience->limited || caller->kind == CALLER_ADMIN)
        return true;
    const struct principal *person = principal_with_id(caller->person_id);
    if (person && person_is_among(person, &audience->principals))
        return true;
    if (caller->key_id)
        return id_set_has(&audience->keys, caller->key_id);
    return person && holds_one_of(&audience->keys, person->id);
}

static int add_named(struct audience *audience, enum list_kind list, const char *name,
                     struct err *err)
{
    if (!name)
        return fail_invalid(err, "\"%s\" must be a list of names", list_names[list]);
    const struct key *key = list == KEYS ? keys_find_by_name(name, err) : NULL;
    const struct principal *who = list == KEYS ? NULL : principal_find(name, list == GROUPS, err);
    if (!key && !who) {
        err->code = ERR_INVALID_REQUEST;
        return -1;
    }
    id_set_add(key ? &audience->keys : &audience->principals, key ? key->id : who->id);
    return 0;
}

static void keep_list(struct audience *audience, enum list_kind list, const struct audience *old)
{
    for (size_t i = 0; list == KEYS && i < old->keys.count; i++)
        id_set_add(&audience->keys, old->keys.ids[i]);
    for (size_t i = 0; list != KEYS && i < old->principals.count; i++) {
        const struct principal *who = principal_with_id(old->principals.ids[i]);
        if (who && who->is_group == (list == GROUPS))
            id_set_add(&audience->principals, who->id);
    }
}

int audience_read(const struct json *body, const struct audience *old, struct audience *audience,
                  struct err *err)
{
    const struct json *lists[N_LISTS] = {0};
    *audience = (struct audience){0};
    for (enum list_kind list = 0; list < N_LISTS; list++)
        if (json_read_typed(body, list_names[list], JSON_ARRAY, &lists[list], err) < 0)
            return -1;
    bool has_list = lists[PEOPLE] || lists[GROUPS] || lists[KEYS];
    audience->limited = has_list || old->limited;
    audience->undecided =
        old->undecided && !has_list && json_type(json_get(body, "limited")) != JSON_BOOL;
    if (json_read_bool(body, "limited", &audience->limited, err) < 0)
        return -1;
    for (enum list_kind list = 0; list < N_LISTS; list++) {
        if (!audience->limited && json_first(lists[list]))
            return fail_invalid(err, "what is open to everyone takes no list of %s",
                                list_names[list]);
        if (json_count(lists[list]) > MAX_NAMES)
            return fail_invalid(err, "\"%s\" may have up to %d names", list_names[list], MAX_NAMES);
        if (audience->limited && !lists[list])
            keep_list(audience, list, old);
        JSON_EACH (name, lists[list])
            if (add_named(audience, list, json_as_str(name, NULL), err) < 0)
                return -1;
    }
    return 0;
}

static void audit(const struct audience *audience, const struct caller *by, const char *kind,
                  const char *name)
{
    struct json *shown = json_new_object();
    audience_show(audience, shown);
    struct buf text = {0};
    buf_printf(&text, "%s %s: %s", kind, name, audience->limited ? "admins" : "everyone");
    for (enum list_kind list = 0; list < N_LISTS; list++) {
        const struct json *names = json_get(shown, list_names[list]);
        if (json_first(names))
            buf_printf(&text, "; %s", list_names[list]);
        JSON_EACH (item, names)
            buf_printf(&text, " %s%s", json_as_str(item, ""), json_next(item) ? "," : "");
    }
    http_hooks.audit(by, "access_granted", text.data);
    buf_release(&text);
    json_free(shown);
}

void audience_replace(struct audience *audience, struct audience new, const struct caller *by,
                      const char *kind, const char *name)
{
    if (audience->limited != new.limited || !id_set_eq(&audience->keys, &new.keys) ||
        !id_set_eq(&audience->principals, &new.principals)) {
        audit(&new, by, kind, name);
        people_changed();
    }
    audience_release(audience);
    *audience = new;
}

void audience_release(struct audience *audience)
{
    free(audience->principals.ids);
    free(audience->keys.ids);
    *audience = (struct audience){0};
}

void audience_show(const struct audience *audience, struct json *object)
{
    json_set_bool(object, "limited", audience->limited);
    json_set(object, "people", principals_names(&audience->principals, false));
    json_set(object, "groups", principals_names(&audience->principals, true));
    struct json *names = json_set_array(object, "keys");
    for (size_t i = 0; i < audience->keys.count; i++) {
        const struct key *key = keys_find_by_id(audience->keys.ids[i]);
        if (key)
            json_push(names, json_new_str(key_full_name(key).text));
    }
}

void audience_store(const struct audience *audience, struct json *record)
{
    if (audience->undecided)
        return;
    json_set_bool(record, "limited", audience->limited);
    if (!audience->limited)
        return;
    json_set(record, "key_ids", id_set_to_json(&audience->keys));
    json_set(record, "principal_ids", id_set_to_json(&audience->principals));
}

struct audience audience_load(const struct json *record)
{
    return (struct audience){.limited = json_bool(record, "limited", true),
                             .undecided = !json_get(record, "limited"),
                             .principals = id_set_from_json(json_get(record, "principal_ids")),
                             .keys = id_set_from_json(json_get(record, "key_ids"))};
}
