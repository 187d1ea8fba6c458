#include "webgui/access/people.h"

#include "lib/common/clock.h"
#include "lib/common/fields.h"
#include "lib/common/log.h"
#include "lib/common/units.h"
#include "webgui/core/config.h"
#include "webgui/http/hooks.h"

#include <sodium.h>
#include <stdio.h>

/* A proxy vouches for a person at every call, and that is not worth a write each time. */
#define CONFIRMATION_STORED_EVERY_MS 60000

static const struct field principal_fields[] = {
    FIELD(struct principal, created_ms, FIELD_INT64),
    FIELD(struct principal, changed_ms, FIELD_INT64),
    FIELD(struct principal, disabled, FIELD_BOOL),
    FIELD(struct principal, issuer, FIELD_STRING),
    FIELD(struct principal, subject, FIELD_STRING),
    FIELD(struct principal, confirmed_ms, FIELD_INT64),
    FIELD(struct principal, lapses_ms, FIELD_INT64),
    {0},
};

/* From the most rights to the fewest. */
static struct {
    const char *name, *variable;
    enum caller_kind kind;
    struct word_list groups;
} roles[] = {
    {.name = "admin", .variable = "KENNEL_ADMIN_GROUP", .kind = CALLER_ADMIN},
    {.name = "viewer", .variable = "KENNEL_VIEWER_GROUP", .kind = CALLER_VIEWER},
    {.name = "user", .variable = "KENNEL_USER_GROUP", .kind = CALLER_USER},
};

static struct principal **principals; /* in the order of their ids */
static size_t n_principals, n_groups;
static enum caller_kind role_of_all; /* whom an issuer vouches for */
static struct listener {
    loop_fn *run;
    void *context;
} * listeners;
static size_t n_listeners;

void people_listen(loop_fn *listener, void *context)
{
    *ARRAY_PUSH(listeners, n_listeners) = (struct listener){listener, context};
}

void people_changed(void)
{
    for (size_t i = 0; i < n_listeners; i++)
        listeners[i].run(listeners[i].context);
}

const char *access_role_name(enum caller_kind role)
{
    for (size_t i = 0; i < ARRAY_LEN(roles); i++)
        if (roles[i].kind == role)
            return roles[i].name;
    return NULL;
}

enum caller_kind access_role_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(roles); i++)
        if (str_eq(roles[i].name, name))
            return roles[i].kind;
    return CALLER_ANONYMOUS;
}

static enum caller_kind flag_role_of(const char *group)
{
    for (size_t i = 0; i < ARRAY_LEN(roles); i++)
        for (size_t j = 0; j < roles[i].groups.count; j++)
            if (str_eq(roles[i].groups.words[j], group))
                return roles[i].kind;
    return CALLER_ANONYMOUS;
}

bool people_have_role_flags(void)
{
    return roles[0].groups.count || roles[1].groups.count || roles[2].groups.count;
}

size_t principals_count(void)
{
    return n_principals;
}

struct principal *principals_at(size_t index)
{
    return principals[index];
}

/* Where it is, or would go. */
static size_t place_of(int64_t id)
{
    size_t low = 0, high = n_principals;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (principals[middle]->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct principal *principal_with_id(int64_t id)
{
    size_t at = place_of(id);
    return at < n_principals && principals[at]->id == id ? principals[at] : NULL;
}

/* Groups have the low ids, so looking for one passes no people. */
#define FIRST_PERSON_ID (INT64_C(1) << 52)

struct principal *principal_named(const char *name, bool is_group)
{
    for (size_t i = is_group ? 0 : n_groups; i < (is_group ? n_groups : n_principals); i++)
        if (str_eq(principals[i]->name, name))
            return principals[i];
    return NULL;
}

struct principal *principal_find(const char *name, bool is_group, struct err *err)
{
    struct principal *principal = principal_named(name, is_group);
    const char *what = is_group ? "group" : "person";
    if (!principal)
        err_set(err, ERR_NOT_FOUND,
                "there is no %s \"%.127s\"" REMEDY "`kennel %s list` shows them", what, name, what);
    return principal;
}

struct json *principals_names(const struct id_set *ids, bool of_groups)
{
    struct json *names = json_new_array();
    for (size_t i = 0; i < ids->count; i++) {
        const struct principal *principal = principal_with_id(ids->ids[i]);
        if (principal && principal->is_group == of_groups)
            json_push(names, json_new_str(principal->name));
    }
    return names;
}

static struct principal *insert(int64_t id, const char *name, bool is_group)
{
    struct principal *principal = xmalloc(sizeof *principal);
    *principal = (struct principal){.id = id, .is_group = is_group, .created_ms = wall_ms()};
    STR_COPY(principal->name, name);
    principal->flag_role = is_group ? flag_role_of(name) : CALLER_ANONYMOUS;
    size_t at = place_of(id);
    (void)ARRAY_PUSH(principals, n_principals);
    memmove(principals + at + 1, principals + at, (n_principals - 1 - at) * sizeof *principals);
    n_groups += is_group;
    return principals[at] = principal;
}

int access_check_name(const char *name, const char *of, size_t max_bytes, struct err *err)
{
    if (name[strspn(name, " .")] == '\0' || strlen(name) > max_bytes)
        return fail_invalid(err, "%s needs a \"name\" of 1 to %zu bytes", of, max_bytes);
    for (const char *at = name; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7F)
            return fail_invalid(err, "%s's name may hold no control character", of);
    return 0;
}

static int check_new(const char *name, bool is_group, struct err *err)
{
    const char *what = is_group ? "a group" : "a person";
    if (access_check_name(name, what, sizeof principals[0]->name - 1, err) < 0)
        return -1;
    if (principal_named(name, is_group))
        return fail_as(err, ERR_CONFLICT, "%s called \"%s\" exists" REMEDY "choose another name",
                       what, name);
    if (is_group ? n_groups >= GROUPS_MAX : n_principals - n_groups >= PEOPLE_MAX)
        return fail_as(err, ERR_CONFLICT,
                       "the server has its limit of %d %s" REMEDY "remove one first",
                       is_group ? GROUPS_MAX : PEOPLE_MAX, is_group ? "groups" : "people");
    return 0;
}

struct principal *principal_add(const char *name, bool is_group, struct err *err)
{
    if (check_new(name, is_group, err) < 0)
        return NULL;
    uint64_t bits;
    randombytes_buf(&bits, sizeof bits);
    return insert((is_group ? EVERYONE_ID + 1 : FIRST_PERSON_ID) + (int64_t)(bits >> 13), name,
                  is_group);
}

void principal_save(struct principal *principal, db_done_fn *done, void *context)
{
    struct json *record = json_new_object();
    fields_to_json(principal_fields, principal, record);
    fields_to_json(limits_fields, &principal->limits, record);
    json_set_str(record, "role", access_role_name(principal->role));
    json_set(record, "groups", id_set_to_json(&principal->groups));
    json_set(record, "provided_groups", id_set_to_json(&principal->provided_groups));
    json_set_int(record, "day", principal->meter.day);
    json_set_int(record, "tokens", principal->meter.tokens);
    principal->is_meter_unsaved = false;
    db_run("INSERT INTO principals VALUES (?, ?, ?, ?)"
           " ON CONFLICT (id) DO UPDATE SET record = excluded.record",
           db_values("iisj", principal->id, (int64_t)principal->is_group, principal->name, record),
           done, context);
    json_free(record);
}

void principal_remove(struct principal *principal, db_done_fn *done, void *context)
{
    db_run("DELETE FROM principals WHERE id = ?", db_values("i", principal->id), done, context);
    size_t at = place_of(principal->id);
    memmove(principals + at, principals + at + 1, (--n_principals - at) * sizeof *principals);
    n_groups -= principal->is_group;
    free(principal->issuer);
    free(principal->subject);
    free(principal->groups.ids);
    free(principal->provided_groups.ids);
    free(principal);
}

static void load_row(const struct json *row)
{
    struct err err;
    const char *text = json_str(row, "record", "");
    struct json *record = json_parse(text, strlen(text), &err);
    struct principal *principal =
        insert(json_int(row, "id", 0), json_str(row, "name", ""), json_int(row, "is_group", 0));
    if (!record || fields_from_json(principal_fields, principal, record, &err) < 0 ||
        fields_from_json(limits_fields, &principal->limits, record, &err) < 0) {
        log_error("%s is disabled, since its record is damaged: %s", principal->name, err.message);
        principal->disabled = true;
    }
    principal->role = access_role_named(json_str(record, "role", NULL));
    principal->groups = id_set_from_json(json_get(record, "groups"));
    principal->provided_groups = id_set_from_json(json_get(record, "provided_groups"));
    principal->meter.day = json_int(record, "day", 0);
    principal->meter.tokens = json_int(record, "tokens", 0);
    json_free(record);
}

int people_load(struct err *err)
{
    for (size_t i = 0; i < ARRAY_LEN(roles); i++)
        env_list(roles[i].variable, &roles[i].groups);
    role_of_all = MAX(flag_role_of("*"), roles[2].groups.count ? CALLER_ANONYMOUS : CALLER_USER);
    struct json *rows = db_run_now("SELECT * FROM principals ORDER BY id", NULL, err);
    if (!rows)
        return -1;
    JSON_EACH (row, rows)
        load_row(row);
    json_free(rows);
    return 0;
}

/* "admin" is who the admin token is in the audit log. */
static struct principal *add_numbered(const char *name, struct err *err)
{
    char stem[sizeof principals[0]->name - 16], unique[sizeof principals[0]->name];
    STR_COPY(stem, name);
    STR_COPY(unique, name);
    for (int n = 2; principal_named(unique, false) || str_eq(unique, "admin"); n++)
        snprintf(unique, sizeof unique, "%s (%d)", stem, n);
    return principal_add(unique, false, err);
}

struct principal *person_from_issuer(const char *issuer, const char *subject, const char *name,
                                     bool owns_name, struct err *err)
{
    for (size_t i = n_groups; i < n_principals; i++)
        if (str_eq(principals[i]->subject, subject) && str_eq(principals[i]->issuer, issuer))
            return principals[i];
    struct principal *person = owns_name ? principal_named(name, false) : NULL;
    if (!person || (person->issuer && !str_eq(person->issuer, ISSUER_PROXY)))
        person = add_numbered(name, err);
    if (person) {
        str_assign(&person->issuer, issuer);
        str_assign(&person->subject, subject);
        person->confirmed_ms = person->lapses_ms = 0;
    }
    return person;
}

static struct id_set groups_called(const struct json *names)
{
    struct id_set set = {0};
    JSON_EACH (item, names) {
        struct err err;
        const char *name = json_as_str(item, "");
        struct principal *group = principal_named(name, true);
        if (!group && *name && set.count < GROUPS_MAX_A_PERSON) {
            if ((group = principal_add(name, true, &err)))
                principal_save(group, NULL, NULL);
            else
                http_hooks.warn("group_ignored", "A provider's group is ignored: %s", err.message);
        }
        if (group && group->id != EVERYONE_ID)
            id_set_add(&set, group->id);
    }
    return set;
}

static void add_missing(struct buf *text, const char *verb, const struct id_set *these,
                        const struct id_set *from)
{
    for (size_t i = 0; i < these->count; i++) {
        const struct principal *group = principal_with_id(these->ids[i]);
        if (group && !id_set_has(from, group->id))
            buf_printf(text, "%s%s %s", text->len ? ", " : "", verb, group->name);
    }
}

void groups_describe_change(struct buf *text, const struct id_set *old, const struct id_set *new)
{
    add_missing(text, "joined", new, old);
    add_missing(text, "left", old, new);
}

void person_confirm(struct principal *person, const struct json *groups, int64_t life_ms)
{
    int64_t now_ms = wall_ms();
    struct id_set named = groups_called(groups);
    struct buf change = {0};
    groups_describe_change(&change, &person->provided_groups, &named);
    free(person->provided_groups.ids);
    person->provided_groups = named;
    if (!life_ms && now_ms < person->lapses_ms)
        buf_printf(&change, "%sis no longer vouched for", change.len ? ", " : "");
    if (change.len) {
        struct caller issuer = {0};
        STR_COPY(issuer.name, person->issuer);
        char *subject = xasprintf("%s: %s", person->name, change.data);
        http_hooks.audit(&issuer, "membership_changed", subject);
        free(subject);
    }
    bool is_news = change.len || (life_ms && now_ms >= person->lapses_ms);
    person->lapses_ms = now_ms + life_ms;
    if (is_news || now_ms - person->confirmed_ms >= CONFIRMATION_STORED_EVERY_MS) {
        person->confirmed_ms = now_ms;
        principal_save(person, NULL, NULL);
    }
    if (is_news)
        people_changed();
    buf_release(&change);
}

static bool share_a_group(const struct id_set *groups, const struct id_set *ids)
{
    for (size_t i = 0; i < groups->count; i++)
        if (id_set_has(ids, groups->ids[i]) && principal_with_id(groups->ids[i]))
            return true;
    return false;
}

bool person_is_among(const struct principal *person, const struct id_set *ids)
{
    return id_set_has(ids, person->id) || id_set_has(ids, EVERYONE_ID) ||
           share_a_group(&person->groups, ids) ||
           (share_a_group(&person->provided_groups, ids) && wall_ms() < person->lapses_ms);
}

static void take_highest(struct principal *best, const struct principal *group, bool is_provided)
{
    if (!group)
        return;
    best->role = MAX(best->role, MAX(group->role, is_provided ? group->flag_role : 0));
    struct limits *most = &best->limits;
    most->requests_per_minute = MAX(most->requests_per_minute, group->limits.requests_per_minute);
    most->max_concurrent = MAX(most->max_concurrent, group->limits.max_concurrent);
    most->tokens_per_day = MAX(most->tokens_per_day, group->limits.tokens_per_day);
}

/* The last known groups count here, lapsed or not: only keys outlive a lapse, a key has no role,
 * and a lapse must not lift a limit. */
static struct principal highest_of_groups(const struct principal *person)
{
    struct principal best = {0};
    take_highest(&best, principal_with_id(EVERYONE_ID), false);
    for (size_t i = 0; i < person->groups.count; i++)
        take_highest(&best, principal_with_id(person->groups.ids[i]), false);
    for (size_t i = 0; i < person->provided_groups.count; i++)
        take_highest(&best, principal_with_id(person->provided_groups.ids[i]), true);
    return best;
}

enum caller_kind person_role(const struct principal *person)
{
    enum caller_kind least = person->confirmed_ms ? role_of_all : CALLER_USER;
    enum caller_kind of_groups = highest_of_groups(person).role;
    return MAX(MAX(least, person->role), of_groups);
}

struct limits person_limits(const struct principal *person)
{
    struct limits limits = highest_of_groups(person).limits, own = person->limits;
    return (struct limits){
        own.requests_per_minute ? own.requests_per_minute : limits.requests_per_minute,
        own.max_concurrent ? own.max_concurrent : limits.max_concurrent,
        own.tokens_per_day ? own.tokens_per_day : limits.tokens_per_day,
    };
}

int person_check(const struct principal *person, struct err *err)
{
    if (!person || person->disabled)
        return fail_as(err, ERR_FORBIDDEN, "%s has been disabled" REMEDY "ask Kennel's admin",
                       person ? person->name : "this person");
    if (person->issuer && !str_eq(person->issuer, ISSUER_PROXY) && wall_ms() >= person->lapses_ms)
        return fail_as(err, ERR_UNAUTHORIZED,
                       "%s has not vouched for %s since %s" REMEDY
                       "sign in again, in the browser or with "
                       "`kennel login`",
                       person->issuer, person->name, format_time(person->confirmed_ms).text);
    if (role_of_all == CALLER_ANONYMOUS && person_role(person) == CALLER_ANONYMOUS)
        return fail_as(err, ERR_FORBIDDEN,
                       "%s is in no group that may use Kennel" REMEDY "ask its admin",
                       person->name);
    return 0;
}
