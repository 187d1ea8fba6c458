/* Who may use a source, a model or an adapter. It holds ids, which are never issued again, so a new
 * key, person or group of an old one's name gains nothing. */
#pragma once

#include "webgui/access/ids.h"
#include "webgui/http/caller.h"

/* The members of a request that audience_read() takes. */
#define AUDIENCE_FIELDS "limited people groups keys"

/* {0} is everyone. */
struct audience {
    bool limited;
    /* A Kennel that could only train on sources added this one, so nobody has agreed to its being
     * read. It is limited to admins until one of them sets a limit, or none. */
    bool undecided;
    struct id_set principals, keys;
};

/* Admins' logins; its people and its groups' members, by any key or login; and its keys, with the
 * logins of their owners. */
bool audience_admits(const struct audience *audience, const struct caller *caller);

/* Makes *audience of the old one and a request's names. A list that is absent stays as it was.
 * Release it after a failure too. */
int audience_read(const struct json *body, const struct audience *old, struct audience *audience,
                  struct err *err);
/* Releases *audience, and moves `new` there. A difference is audited, and enforced at once. */
void audience_replace(struct audience *audience, struct audience new, const struct caller *by,
                      const char *kind, const char *name);
void audience_release(struct audience *audience);

/* Adds "limited", and "people", "groups" and "keys" with the names of those that still exist. */
void audience_show(const struct audience *audience, struct json *object);
void audience_store(const struct audience *audience, struct json *record);
struct audience audience_load(const struct json *record);
