/* Who may draw on a source. A limit holds keys by their ids, which are never issued again, so a new
 * key of a revoked one's name gains nothing. */
#pragma once

#include "lib/common/json.h"
#include "webgui/http/caller.h"

/* {0} is no limit. */
struct source_limit {
    bool limited;
    /* A Kennel that could only train on sources added it, so nobody has agreed to its being read.
     * It is limited to admins until one of them sets a limit, or none. */
    bool undecided;
    int64_t *key_ids;
    size_t n_keys;
};

/* Admins, the limit's keys, and the people who own those by single sign-on. */
bool source_limit_admits(const struct source_limit *limit, const struct caller *caller);

/* Reads a request's "limited" and "keys", which are names, into a new limit. Free its `key_ids`,
 * after a failure too. */
int source_limit_read(const struct json *body, const struct source_limit *old,
                      struct source_limit *limit, struct err *err);
/* Adds "limited", and "keys" with the names of those that are not revoked. */
void source_limit_show(const struct source_limit *limit, struct json *source);
void source_limit_store(const struct source_limit *limit, struct json *record);
struct source_limit source_limit_load(const struct json *record);
