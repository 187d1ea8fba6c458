#include "webgui/access/people_routes.h"

#include "lib/common/clock.h"
#include "webgui/access/keys.h"
#include "webgui/access/sessions.h"
#include "webgui/http/deferred.h"

#include <strings.h>

#define PEOPLE "/admin/api/people"
#define GROUPS "/admin/api/groups"
#define PEOPLE_A_PAGE 100
#define MAX_PEOPLE_A_PAGE 1000

struct saving {
    struct deferred deferred;
    int status;
    struct json *body;
};

void *saving_begin(struct http_call *call, int status, struct json *body)
{
    struct saving *saving = xmalloc(sizeof *saving);
    *saving = (struct saving){.status = status, .body = body};
    deferred_begin(&saving->deferred, call);
    return saving;
}

void saving_done(void *context, __attribute__((unused)) const struct json *rows,
                 const struct err *err)
{
    struct saving *saving = context;
    deferred_reply_saved(&saving->deferred, saving->status, saving->body, err);
    free(saving);
}

static bool is_about_groups(const struct http_call *call)
{
    return str_starts_with(http_route(call)->path, GROUPS);
}

struct json *principal_to_json(const struct principal *principal)
{
    struct json *object = json_new_object();
    json_set_str(object, "name", principal->name);
    json_set_str(object, "role", access_role_name(principal->role));
    limits_to_json(&principal->limits, object);
    if (principal->is_group) {
        json_set_str(object, "flag_role", access_role_name(principal->flag_role));
        return object;
    }
    json_set_bool(object, "disabled", principal->disabled);
    json_set_str(object, "issuer", principal->issuer);
    json_set(object, "confirmed_ms",
             principal->confirmed_ms ? json_new_int(principal->confirmed_ms) : NULL);
    json_set(object, "groups", principals_names(&principal->groups, true));
    json_set(object, "provided_groups", principals_names(&principal->provided_groups, true));
    json_set_bool(object, "lapsed", principal->confirmed_ms && wall_ms() >= principal->lapses_ms);

    struct err why;
    struct json *effective = json_set_object(object, "effective");
    struct limits limits = person_limits(principal);
    json_set_str(effective, "refused", person_check(principal, &why) < 0 ? why.message : NULL);
    json_set_str(effective, "role", access_role_name(person_role(principal)));
    limits_to_json(&limits, effective);
    json_set(effective, "tokens_today",
             limits.tokens_per_day ? json_new_int(meter_tokens_today(&principal->meter, wall_ms()))
                                   : NULL);
    return object;
}

struct listed {
    const struct principal *principal;
    int64_t n_members;
};

static int by_name(const void *a, const void *b)
{
    return strcasecmp(((const struct listed *)a)->principal->name,
                      ((const struct listed *)b)->principal->name);
}

/* Takes `items`, and gives {"total", MEMBER: a page of them, by name}. */
static void reply_with_page(struct http_call *call, const char *member, struct listed *items,
                            size_t count, int64_t offset, int64_t limit)
{
    qsort(items, count, sizeof *items, by_name);
    struct json *body = json_new_object(), *list = json_set_array(body, member);
    json_set_int(body, "total", (int64_t)count);
    for (int64_t i = offset; i < MIN((int64_t)count, offset + limit); i++) {
        struct json *entry = json_push(list, principal_to_json(items[i].principal));
        if (items[i].principal->is_group)
            json_set_int(entry, "members", items[i].n_members);
    }
    free(items);
    http_reply_json(call, 200, body);
}

static void list_people(struct http_call *call)
{
    struct err err;
    int64_t offset = 0, limit = PEOPLE_A_PAGE;
    const char *search = http_query(call, "search"), *name = http_query(call, "group");
    const struct principal *group = principal_find(name ? name : "everyone", true, &err);
    if (!group || http_query_int(call, "offset", 0, PEOPLE_MAX, &offset, &err) < 0 ||
        http_query_int(call, "limit", 1, MAX_PEOPLE_A_PAGE, &limit, &err) < 0) {
        http_fail(call, &err);
        return;
    }
    struct listed *items = xcalloc(principals_count(), sizeof *items);
    size_t count = 0;
    for (size_t i = 0; i < principals_count(); i++) {
        const struct principal *person = principals_at(i);
        if (!person->is_group && (!search || strcasestr(person->name, search)) &&
            (group->id == EVERYONE_ID || id_set_has(&person->groups, group->id) ||
             id_set_has(&person->provided_groups, group->id)))
            items[count++].principal = person;
    }
    reply_with_page(call, "people", items, count, offset, limit);
}

static int by_id(const void *id, const void *item)
{
    int64_t wanted = *(const int64_t *)id, its = ((const struct listed *)item)->principal->id;
    return (wanted > its) - (wanted < its);
}

static void count_member(struct listed *groups, size_t count, int64_t id)
{
    struct listed *group = bsearch(&id, groups, count, sizeof *groups, by_id);
    if (group)
        group->n_members++;
}

static void list_groups(struct http_call *call)
{
    struct listed *items = xcalloc(principals_count(), sizeof *items);
    size_t count = 0;
    /* Groups come first, in the order of their ids. */
    for (size_t i = 0; i < principals_count(); i++) {
        const struct principal *one = principals_at(i);
        if (one->is_group)
            items[count++].principal = one;
        else
            count_member(items, count, EVERYONE_ID);
        for (size_t j = 0; j < one->groups.count; j++)
            count_member(items, count, one->groups.ids[j]);
        for (size_t j = 0; j < one->provided_groups.count; j++)
            if (!id_set_has(&one->groups, one->provided_groups.ids[j]))
                count_member(items, count, one->provided_groups.ids[j]);
    }
    reply_with_page(call, "groups", items, count, 0, GROUPS_MAX);
}

static struct principal *named_principal(struct http_call *call)
{
    struct err err;
    struct principal *found =
        principal_find(http_path_parameter(call), is_about_groups(call), &err);
    if (!found)
        http_fail(call, &err);
    return found;
}

static void get_principal(struct http_call *call)
{
    const struct principal *principal = named_principal(call);
    if (principal)
        http_reply_json(call, 200, principal_to_json(principal));
}

/* Into a copy of the principal, whose `groups` start empty and are the caller's to free. */
static int read_change(const struct json *body, struct principal *new, struct err *err)
{
    const char *role = NULL;
    const struct json *groups = NULL;
    if (json_read_str(body, "role", &role, err) < 0 ||
        json_read_bool(body, "disabled", &new->disabled, err) < 0 ||
        json_read_typed(body, "groups", JSON_ARRAY, &groups, err) < 0 ||
        fields_from_json(limits_fields, &new->limits, body, err) < 0)
        return -1;
    if (role && !(new->role = access_role_named(role)) && !str_eq(role, "none"))
        return fail_invalid(err, "\"role\" must be admin, viewer, user or none");
    if (json_count(groups) > GROUPS_MAX_A_PERSON)
        return fail_invalid(err, "a person may be in up to %d groups", GROUPS_MAX_A_PERSON);
    JSON_EACH (name, groups) {
        const struct principal *group = principal_find(json_as_str(name, ""), true, err);
        if (!group)
            return -1;
        if (group->id != EVERYONE_ID)
            id_set_add(&new->groups, group->id);
    }
    return 0;
}

/* The subject is "NAME: what was asked for", with groups as a difference. */
static void audit_change(struct http_call *call, const struct principal *old,
                         const struct principal *new, const struct json *body)
{
    struct buf change = {0};
    if (json_type(json_get(body, "groups")) == JSON_ARRAY)
        groups_describe_change(&change, &old->groups, &new->groups);
    JSON_EACH (member, body) {
        if (str_eq(json_key(member), "name") || str_eq(json_key(member), "groups"))
            continue;
        buf_printf(&change, "%s%s %s", change.len ? ", " : "", json_key(member),
                   json_as_str(member, ""));
        if (json_type(member) != JSON_STRING)
            json_print(&change, member);
    }
    char *subject = xasprintf("%s%s%s", old->name, change.len ? ": " : "", buf_str(&change));
    http_audit_subject(call, subject);
    free(subject);
    buf_release(&change);
}

static void end_access(int64_t person_id)
{
    keys_forget(person_id);
    sessions_forget(person_id);
}

static struct principal *add_named(struct http_call *call, const struct json *body, struct err *err)
{
    const char *name = "";
    if (json_read_str(body, "name", &name, err) < 0)
        return NULL;
    if (is_about_groups(call) || !str_eq(name, "admin"))
        return principal_add(name, is_about_groups(call), err);
    err_set(err, ERR_CONFLICT, "\"admin\" is the admin token's name" REMEDY "choose another");
    return NULL;
}

/* Changes the principal, or with NULL adds one. */
static void put_principal(struct http_call *call, struct principal *principal)
{
    struct err err;
    bool is_new = !principal;
    struct principal new = is_new ? (struct principal){0} : *principal;
    new.groups = (struct id_set){0};
    const struct json *body = http_json(call, &err);
    if (!body || read_change(body, &new, &err) < 0 ||
        (is_new && !(principal = add_named(call, body, &err)))) {
        free(new.groups.ids);
        http_fail(call, &err);
        return;
    }
    audit_change(call, principal, &new, body);
    if (json_type(json_get(body, "groups")) == JSON_ARRAY) {
        free(principal->groups.ids);
        principal->groups = new.groups;
    }
    principal->changed_ms = wall_ms();
    principal->role = new.role;
    principal->limits = new.limits;
    if ((principal->disabled = new.disabled))
        end_access(principal->id);
    people_changed();
    principal_save(principal, saving_done,
                   saving_begin(call, is_new ? 201 : 200, principal_to_json(principal)));
}

static void add_principal(struct http_call *call)
{
    put_principal(call, NULL);
}

static void change_principal(struct http_call *call)
{
    struct principal *principal = named_principal(call);
    if (principal)
        put_principal(call, principal);
}

static void remove_principal(struct http_call *call)
{
    struct principal *principal = named_principal(call);
    if (principal && principal->id == EVERYONE_ID) {
        http_fail_as(call, ERR_CONFLICT, "the group everyone is built in, and cannot be removed");
    } else if (principal) {
        end_access(principal->id);
        people_changed();
        principal_remove(principal, saving_done, saving_begin(call, 200, json_new_object()));
    }
}

static void invite(struct http_call *call)
{
    const struct principal *person = named_principal(call);
    if (person && person->disabled) {
        http_fail_as(call, ERR_CONFLICT, "%s is disabled" REMEDY "enable them first", person->name);
    } else if (person && person->issuer) {
        http_fail_as(call, ERR_CONFLICT,
                     "%s signs in through %s, which a link would get round" REMEDY
                     "send them the admin UI's address",
                     person->name,
                     str_eq(person->issuer, ISSUER_PROXY) ? "the proxy" : person->issuer);
    } else if (person) {
        char *link = invitation_new(person->id);
        struct json *body = json_new_object();
        json_set_str(body, "url", link);
        json_set_int(body, "expires_ms", wall_ms() + INVITATION_LIFE_S * 1000);
        http_reply_json(call, 201, body);
        free(link);
    }
}

#define GRANTED "role requests_per_minute max_concurrent tokens_per_day"

const struct route people_routes[] = {
    {"GET", PEOPLE, ACCESS_VIEWER, list_people, NULL, NULL},
    {"POST", PEOPLE, ACCESS_ADMIN, add_principal, NULL, "person_added",
     "name groups disabled " GRANTED},
    {"GET", PEOPLE "/{name...}", ACCESS_VIEWER, get_principal, NULL, NULL},
    {"PATCH", PEOPLE "/{name...}", ACCESS_ADMIN, change_principal, NULL, "person_changed",
     "groups disabled " GRANTED},
    {"DELETE", PEOPLE "/{name...}", ACCESS_ADMIN, remove_principal, NULL, "person_removed"},
    {"POST", "/admin/api/invitations/{name...}", ACCESS_ADMIN, invite, NULL, "person_invited"},
    {"GET", GROUPS, ACCESS_VIEWER, list_groups, NULL, NULL},
    {"POST", GROUPS, ACCESS_ADMIN, add_principal, NULL, "group_added", "name " GRANTED},
    {"PATCH", GROUPS "/{name...}", ACCESS_ADMIN, change_principal, NULL, "group_changed", GRANTED},
    {"DELETE", GROUPS "/{name...}", ACCESS_ADMIN, remove_principal, NULL, "group_removed"},
    {0},
};
