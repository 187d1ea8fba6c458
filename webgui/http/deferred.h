/* Calls that are answered later: after work on another thread, or a write to the database. */
#pragma once

#include "webgui/http/http.h"

struct deferred {
    struct http_call *call; /* NULL once it is answered, or its client has left */
};

/* The owner keeps the struct in place until it has answered. */
void deferred_begin(struct deferred *deferred, struct http_call *call);
/* These do nothing for a client that has left. The body is taken. */
void deferred_reply(struct deferred *deferred, int status, struct json *body);
void deferred_fail(struct deferred *deferred, const struct err *err);
/* For a change that has been made in memory: the reply, unless its write to the database failed. */
void deferred_reply_saved(struct deferred *deferred, int status, struct json *body,
                          const struct err *write_error);
