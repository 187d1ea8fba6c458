#include "webgui/http/body.h"

#include "lib/common/units.h"

#include <strings.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define PUBLIC_BODY_BYTES (64 * KIB)
/* A push's lists the files of each commit, and its signature can be checked only once it is read.
 */
#define WEBHOOK_BODY_BYTES (2 * MIB)
#define WORKER_BODY_BYTES (256 * MIB)
/* Finding a member takes a look at each. */
#define MAX_MEMBERS 10000
/* Has zlib take its own format, which HTTP calls "deflate", and gzip's. */
#define EITHER_HEADER (MAX_WBITS + 32)

static int64_t body_limit(const struct http_call *call)
{
    if (call->route->access == ACCESS_PUBLIC)
        return str_eq(call->route->fields, ROUTE_ANY_BODY) ? WEBHOOK_BODY_BYTES : PUBLIC_BODY_BYTES;
    return call_is_workers(call) ? WORKER_BODY_BYTES : HTTP_MAX_BODY_BYTES;
}

int body_check_size(const struct http_call *call, int64_t bytes, struct err *err)
{
    if (bytes <= body_limit(call))
        return 0;
    return fail_as(err, ERR_TOO_LARGE, "the request's body is over the limit of %s; send less",
                   format_size(body_limit(call)).text);
}

/* Each gives the unpacked size, which is `room` if the text does not fit, or -1. */
static int64_t unpack_zlib(const struct buf *packed, char *out, size_t room)
{
    z_stream stream = {.next_in = (Bytef *)packed->data,
                       .avail_in = (uInt)packed->len,
                       .next_out = (Bytef *)out,
                       .avail_out = (uInt)room};
    bool is_whole = inflateInit2(&stream, EITHER_HEADER) == Z_OK &&
                    inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_in == 0;
    inflateEnd(&stream);
    return is_whole || stream.avail_out == 0 ? (int64_t)stream.total_out : -1;
}

static int64_t unpack_zstd(const struct buf *packed, char *out, size_t room)
{
    size_t len = ZSTD_decompress(out, room, packed->data, packed->len);
    if (ZSTD_getErrorCode(len) == ZSTD_error_dstSize_tooSmall)
        return (int64_t)room;
    return ZSTD_isError(len) ? -1 : (int64_t)len;
}

static int unpack(struct http_call *call, const char *encoding, struct err *err)
{
    bool is_zstd = !strcasecmp(encoding, "zstd");
    if (!is_zstd && strcasecmp(encoding, "gzip") != 0 && strcasecmp(encoding, "deflate") != 0)
        return fail_invalid(err, "the Content-Encoding is %.40s; send gzip, deflate, zstd or none",
                            encoding);
    size_t room = (size_t)body_limit(call) + 1;
    char *text = xmalloc(room); /* pages that stay untouched cost nothing */
    int64_t len = (is_zstd ? unpack_zstd : unpack_zlib)(&call->body, text, room);
    int rc = len >= 0 ? body_check_size(call, len, err)
                      : fail_invalid(err, "it is not whole %s; send it again", encoding);
    buf_release(&call->body);
    if (rc == 0)
        buf_add(&call->body, text, (size_t)len);
    free(text);
    return rc < 0 ? fail_within(err, "unpacking the body") : 0;
}

static int measure(const struct json *value, int64_t *bytes, struct err *err)
{
    size_t count = 0;
    *bytes += JSON_VALUE_BYTES;
    JSON_EACH (item, value) {
        if (++count > MAX_MEMBERS && json_type(value) == JSON_OBJECT)
            return fail_as(err, ERR_TOO_LARGE,
                           "an object has %zu members, and the limit is %d; send fewer",
                           json_count(value), MAX_MEMBERS);
        if (measure(item, bytes, err) < 0)
            return -1;
    }
    return 0;
}

static int parse(struct http_call *call, struct err *err)
{
    /* A worker's upload may hold whole batches of vectors. */
    size_t max_values = call_is_workers(call) ? SIZE_MAX : HTTP_MAX_JSON_VALUES;
    struct json *body = call->body.len
                            ? json_parse_at_most(call->body.data, call->body.len, max_values, err)
                            : json_new_object();
    int64_t bytes = (int64_t)call->body.len;
    if (body && json_type(body) != JSON_OBJECT)
        err_set(err, ERR_INVALID_REQUEST, "it must be a JSON object");
    if (json_type(body) != JSON_OBJECT || measure(body, &bytes, err) < 0) {
        json_free(body);
        return fail_within(err, "the request's body");
    }
    buf_release(&call->body);
    call->parsed_body = body;
    call->parsed_bytes = bytes;
    return 0;
}

const struct json *http_json(struct http_call *call, struct err *err)
{
    return call->parsed_body || parse(call, err) == 0 ? call->parsed_body : NULL;
}

static bool lists_fields(const struct route *route)
{
    return route->fields && !str_eq(route->fields, ROUTE_ANY_BODY);
}

static void unpack_and_parse(void *context)
{
    struct http_call *call = context;
    struct err err;
    bool is_json = lists_fields(call->route) || (call_is_editors(call) && call->body.len);
    if ((call->encoding && unpack(call, call->encoding, &err) < 0) ||
        (is_json && parse(call, &err) < 0))
        call->body_error = xmemdup(&err, sizeof err);
}

static void hold_what_was_read(void *context)
{
    struct http_call *call = context;
    call_hold_bytes(call, call->parsed_bytes + (int64_t)call->body.len - call->held_bytes);
}

/* A packed body may be of any size, so it is never light. */
void body_read(struct http_call *call)
{
    const char *encoding = http_header(call, "Content-Encoding");
    int64_t bytes = (int64_t)call->body.len;
    if (bytes && !str_empty(encoding) && strcasecmp(encoding, "identity") != 0) {
        call->encoding = encoding;
        bytes = body_limit(call) + CALL_LIGHT_BYTES;
    } else if (!lists_fields(call->route) && !call_is_editors(call)) {
        return;
    }
    call_work(call, bytes, unpack_and_parse, hold_what_was_read, call);
}

/* Whether a word of `fields` is `path`, or with `as_parent` starts with it and a dot. */
static bool lists(const char *fields, const char *path, bool as_parent)
{
    size_t len = strlen(path);
    for (; *fields; fields += strcspn(fields, " "), fields += *fields == ' ')
        if (strncmp(fields, path, len) == 0 &&
            (as_parent ? fields[len] == '.' : strcspn(fields, " ") == len))
            return true;
    return false;
}

static int check_members(const struct json *value, const char *parent, const char *fields,
                         struct err *err)
{
    int rc = 0;
    for (const struct json *item = json_first(value); item && rc == 0; item = json_next(item)) {
        if (json_type(value) == JSON_ARRAY) {
            rc = check_members(item, parent, fields, err);
            continue;
        }
        char *path = xasprintf("%s%s%.100s", parent, *parent ? "." : "", json_key(item));
        if (lists(fields, path, true))
            rc = check_members(item, path, fields, err);
        else if (!lists(fields, path, false) || strchr(json_key(item), '.'))
            rc = fail_invalid(err, "this request has no field \"%s\"; it takes %s%s", path,
                              *fields ? "these: " : "none", fields);
        free(path);
    }
    return rc;
}

int body_check(struct http_call *call, struct err *err)
{
    if (call->body_error) {
        *err = *call->body_error;
        return -1;
    }
    if (call_check_memory(call, err) < 0)
        return -1;
    const struct route *route = call->route;
    return lists_fields(route) ? check_members(call->parsed_body, "", route->fields, err) : 0;
}
