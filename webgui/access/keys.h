/* Personal keys, as they are checked in memory. key_routes.c keeps the database in step. */
#pragma once

#include "lib/common/json.h"
#include "webgui/access/meter.h"
#include "webgui/access/secret.h"

#define KEYS_MAX 10000

/* Zero is "never" for a time, and "no limit" for a limit. */
struct key {
    int64_t id;
    char name[128];
    int64_t person_id; /* whose it is; 0 for a service's, which is known by the key's name */
    char hint[8];
    int64_t created_ms, expires_ms, last_used_ms;
    struct limits limits; /* with no tokens_per_day */

    struct secret_hash hash;
    struct meter meter;
    int64_t use_stored_ms;
    int64_t answered_ms;       /* when a model last answered it, since the server started */
    struct json *last_failure; /* or NULL; in memory only, since it may quote a request */
};

/* `used` runs when a key's time of use has moved. */
int keys_load(void (*used)(void), struct err *err);
/* Takes in a row of the keys table. A pointer to a key lasts until one is next added or removed. */
struct key *keys_add(const struct json *row);
void keys_remove(struct key *key);
/* Removes all of a person's. */
void keys_forget(int64_t person_id);

size_t keys_count(void);
struct key *keys_at(size_t index);
struct key *keys_find_by_hash(const struct secret_hash *hash);
struct key *keys_find_by_id(int64_t id);
/* By its full name; failing that, the only one of this name. */
struct key *keys_find_by_name(const char *name, struct err *err);
/* "PERSON/NAME", or a service's NAME. Returned by value. */
struct key_name {
    char text[256];
};
struct key_name key_full_name(const struct key *key);
/* Whether there has ever been one. Revoking the last key does not open the server again. */
bool keys_ever_issued(void);

/* Everything but the hash. */
struct json *key_to_json(const struct key *key);
/* Notes that a request failed, or with no `err` that a model answered it. */
void key_note_outcome(struct key *key, const char *method, const char *path, const struct err *err);
/* Adds "answered_ms" and "last_failure", which are for the key's owner and admins alone. */
void key_add_outcome(const struct key *key, struct json *object);
/* Notes the time of use, and stores it now and then. */
void key_touch(struct key *key);
