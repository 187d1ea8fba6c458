/* A remedy as data: something that Kennel can do about a failure. The UI offers its button, and the
 * CLI names its command. */
#pragma once

#include "lib/common/json.h"

/* Offers the action on `subject`, a name that is safe in a URL and a shell. The message gains
 * `advice` as its remedy, unless it has one, and then the command. */
void remedy_offer(struct err *err, enum remedy_action action, const char *subject,
                  const char *advice);

/* {label, command, advice (the remedy without the command), id, subject}, with either {method,
 * path} under /admin/api or the UI's {page}. NULL if there is no action. */
struct json *remedy_action_to_json(const struct err *err);

/* A failure as it is stored and shown: {code, cause, remedy}, with its action and figures where it
 * has them. An err with an empty message is no failure, and gives null. */
struct json *failure_to_json(const struct err *err) NEVER_NULL;
/* Adds those members to an object. */
void failure_add_to_json(const struct err *err, struct json *object);
/* Returns whether `json`, which may be NULL, held a failure. If not, *err is zeroed. */
bool failure_from_json(const struct json *json, struct err *err);
