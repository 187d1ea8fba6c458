/* The web process, run inside the fuzzer on a data directory of its own. It has no port: a client
 * is one end of a socket pair. Its fleet is two models, "coder" and "vectors", and its queue is a
 * worker that answers at once. A target that defines `fuzz_worker` itself gets the real ones. */
#pragma once

#include "lib/common/json.h"

/* Sends the bytes as a client at 127.0.0.1, and appends all that comes back until the connection
 * closes. With `then_leave`, the client closes its own half once they have been read. */
void fuzz_web_exchange(const char *bytes, size_t len, bool then_leave, struct buf *reply);

struct fuzz_reply {
    long status; /* 0 for a request that was still held when its client left */
    bool is_json;
};

/* One request with a bearer token; `body` may be NULL. No reply may be a 500, and one that says it
 * is JSON must be. */
struct fuzz_reply fuzz_web_call(const char *method_and_path, const char *token,
                                const struct json *body, bool then_leave);
/* Valid for good. */
const char *fuzz_web_admin_token(void) NEVER_NULL;

struct fuzz_worker {
    const char *text;           /* what every choice says */
    const struct json *results; /* if set, these are sent instead, as they would be on the wire */
    size_t n_tasks;             /* that it has been given */
};

extern struct fuzz_worker fuzz_worker;
