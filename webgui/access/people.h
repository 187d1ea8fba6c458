/* People and groups, which are both *principals*: what a role, limits or a grant can be given to.
 * All are in memory, and a change takes effect before it is on disk. A pointer lasts until the
 * loop next turns; keep the id. A caller's person is principal_with_id(caller->person_id). */
#pragma once

#include "webgui/access/ids.h"
#include "webgui/access/meter.h"
#include "webgui/core/loop.h"
#include "webgui/http/caller.h"
#include "webgui/store/db.h"

#define PEOPLE_MAX 50000
#define GROUPS_MAX 5000
#define GROUPS_MAX_A_PERSON 1000
#define EVERYONE_ID 1 /* the group that holds every person */
#define ISSUER_PROXY "proxy"

struct principal {
    int64_t id, created_ms;
    int64_t changed_ms; /* by an admin; a restore keeps the later state */
    bool is_group;
    char name[128];        /* unique among people, or among groups; it never changes */
    enum caller_kind role; /* granted to it: user, viewer, admin, or CALLER_ANONYMOUS for none */
    enum caller_kind flag_role; /* a group's, by --admin-group and the like; not stored */
    struct limits limits;       /* a group's are for each member */

    /* The rest is a person's. */
    bool disabled;
    char *issuer, *subject; /* who vouches for them, and as whom; NULL if only an admin has */
    int64_t confirmed_ms;   /* when the issuer last did */
    int64_t lapses_ms;      /* when its word stops counting */
    struct id_set groups;   /* that an admin put them in */
    struct id_set provided_groups; /* that the issuer named */
    struct meter meter;
    bool is_meter_unsaved;
};

int people_load(struct err *err);
/* `listener` runs whenever somebody's access may have changed, for the life of the process. */
void people_listen(loop_fn *listener, void *context);
void people_changed(void);

/* In the order of their ids, which puts the groups first. */
size_t principals_count(void);
struct principal *principals_at(size_t index);
/* NULL where there is none, as for an id of 0. */
struct principal *principal_with_id(int64_t id);
struct principal *principal_named(const char *name, bool is_group);
/* The same, or ERR_NOT_FOUND. */
struct principal *principal_find(const char *name, bool is_group, struct err *err);
/* A JSON list: the names of the people, or of the groups, that have these ids. */
struct json *principals_names(const struct id_set *ids, bool of_groups);
/* In memory only, until it is saved. */
struct principal *principal_add(const char *name, bool is_group, struct err *err);
/* `done` may be NULL. Saving a disabled person, or removing one, revokes their stored keys. */
void principal_save(struct principal *principal, db_done_fn *done, void *context);
void principal_remove(struct principal *principal, db_done_fn *done, void *context);
/* For the names of people, groups and keys. `of` is "a key", say. */
int access_check_name(const char *name, const char *of, size_t max_bytes, struct err *err);

/* Finds the person, or adds one called `name`, with a number after it if that is taken. Pass
 * `owns_name` only where the issuer has verified it, as an e-mail address may be: a person of that
 * name whom no other OpenID provider vouches for is then this one. Follow with person_confirm(). */
struct principal *person_from_issuer(const char *issuer, const char *subject, const char *name,
                                     bool owns_name, struct err *err);
/* The issuer vouches for them now, in the groups of this JSON list of names, for so long. Past that
 * those groups stop counting, and unless the issuer is the proxy, their keys and logins are refused
 * until it vouches again. A life of 0 does so at once: they have left. Saves, and audits changes.
 */
void person_confirm(struct principal *person, const struct json *groups, int64_t life_ms);
/* Appends "joined a, left b". */
void groups_describe_change(struct buf *text, const struct id_set *old, const struct id_set *new);

/* Whether they may use Kennel at all: ERR_FORBIDDEN or ERR_UNAUTHORIZED says why not. */
int person_check(const struct principal *person, struct err *err);
/* Whether they are one of these principals, or in one. */
bool person_is_among(const struct principal *person, const struct id_set *ids);
/* The highest of their own and their groups'. */
enum caller_kind person_role(const struct principal *person);
/* Each is their own, or else the highest that one of their groups sets. */
struct limits person_limits(const struct principal *person);
/* "user", "viewer", "admin", or NULL; and back, with CALLER_ANONYMOUS for any other word. */
const char *access_role_name(enum caller_kind role);
enum caller_kind access_role_named(const char *name);
/* Whether --admin-group, --viewer-group or --user-group is set. */
bool people_have_role_flags(void);
