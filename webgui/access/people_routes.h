/* The admin API's people, groups and invitations. */
#pragma once

#include "webgui/access/people.h"
#include "webgui/http/route.h"

struct json *principal_to_json(const struct principal *principal);

/* For a change that has been made in memory: give db_run() saving_done and this context, and the
 * call gets `body`, which is taken, once the change is on disk. */
void *saving_begin(struct http_call *call, int status, struct json *body);
db_done_fn saving_done;

extern const struct route people_routes[];
