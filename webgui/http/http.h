/* One HTTP call, as a route's handler sees it. By then the caller has been authorised and the whole
 * body read. The handler answers at once or later; a waiting call holds no thread.
 *
 * A call ends, and must not be used again, when it is answered (http_reply*, http_fail,
 * http_stream_end) or when its http_on_close() callback has returned. A handler that returns
 * without ending its call must have set that callback, or be in http_work(). */
#pragma once

#include "lib/common/json.h"
#include "webgui/core/loop.h"
#include "webgui/http/caller.h"
#include "webgui/http/route.h"

#define HTTP_MAX_BODY_BYTES (32 * MIB)
#define HTTP_MAX_JSON_VALUES 2000000

/* The request. Strings last as long as the call, and are NULL where absent. */
const struct route *http_route(const struct http_call *call);
/* Without the base path and the query. */
const char *http_path(const struct http_call *call);
/* What the route's "{name}" matched, decoded. */
const char *http_path_parameter(const struct http_call *call);
const char *http_query(const struct http_call *call, const char *name);
/* An absent parameter leaves *out as it is. */
int http_query_int(const struct http_call *call, const char *name, int64_t min, int64_t max,
                   int64_t *out, struct err *err);
const char *http_header(const struct http_call *call, const char *name);
const char *http_cookie(const struct http_call *call, const char *name);
const struct caller *http_caller(const struct http_call *call);
/* For a long stream: whether its credential still holds. */
bool http_still_authorised(const struct http_call *call);
/* Whether the client used HTTPS, to this server or to a trusted proxy. */
bool http_is_secure(const struct http_call *call);
/* The body as a JSON object, whatever its Content-Type; an empty body is {}. The call owns it. */
const struct json *http_json(struct http_call *call, struct err *err);
/* For work that grows with the body, once http_json() has given it. `run` may get a thread of its
 * own, so it touches no state of the loop; `done` follows on the loop, maybe before this returns.
 * The call and its body last until then, whatever the client does. */
void http_work(struct http_call *call, loop_fn *run, loop_fn *done, void *context);
/* Hands over the body's bytes, which the caller releases. */
struct buf http_take_body(struct http_call *call);

/* Adds a header to the coming reply. Control characters in the value become spaces. */
void http_add_header(struct http_call *call, const char *name, const char *value);
void http_audit_subject(struct http_call *call, const char *subject);

/* Whole replies. Bytes are copied, and JSON is taken. */
void http_reply(struct http_call *call, int status, const char *type, const void *bytes,
                size_t len);
void http_reply_json(struct http_call *call, int status, struct json *body);
/* For a body that takes about `bytes` of memory to make. `build` may run on another thread, as in
 * http_work(), and `release` follows on the loop. The call has ended when this returns. */
void http_reply_built(struct http_call *call, int64_t bytes, struct json *(*build)(void *context),
                      loop_fn *release, void *context);
void http_reply_file(struct http_call *call, const char *type, const char *path);
/* The error's status and Retry-After, with a body in the route's error shape. */
void http_fail(struct http_call *call, const struct err *err);
#define http_fail_as(call, code, ...)                                                              \
    do {                                                                                           \
        struct err refusal;                                                                        \
        err_set(&refusal, (code), __VA_ARGS__);                                                    \
        http_fail((call), &refusal);                                                               \
    } while (0)

/* Streams: status 200, chunked, and marked so that proxies do not buffer them. A client that falls
 * 16 MiB behind is dropped. */
void http_stream_begin(struct http_call *call, const char *type);
void http_stream_write(struct http_call *call, const void *bytes, size_t len);
void http_stream_end(struct http_call *call);

/* `closed` runs if the client leaves before the call is ended, and never from inside one of these
 * functions. */
void http_on_close(struct http_call *call, loop_fn *closed, void *context);
/* The same for work that goes on regardless: *holder is the call until the client leaves, then
 * NULL. */
void http_hold(struct http_call *call, struct http_call **holder);

int http_status_of(enum err_code code);
/* The default error shape. */
struct json *http_error_body(const struct err *err);
