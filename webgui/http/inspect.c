/* Reading a call's request. */
#include "lib/common/units.h"
#include "webgui/access/access.h"
#include "webgui/http/burden.h"
#include "webgui/http/call.h"

#include <strings.h>

const char *call_keep(const struct http_call *call, const char *text, size_t len)
{
    return json_as_str(json_push(call->strings, json_new_strn(text, len)), "");
}

const char *call_keep_decoded(const struct http_call *call, const char *text, size_t len)
{
    char *decoded = xstrndup(text, len);
    const char *kept = call_keep(call, decoded, MHD_http_unescape(decoded));
    free(decoded);
    return kept;
}

const char *http_path(const struct http_call *call)
{
    return call->path;
}

const char *http_path_parameter(const struct http_call *call)
{
    return call->path_parameter;
}

const char *http_query(const struct http_call *call, const char *name)
{
    const char *value = MHD_lookup_connection_value(call->connection, MHD_GET_ARGUMENT_KIND, name);
    return value ? call_keep_decoded(call, value, strlen(value)) : NULL;
}

int http_query_int(const struct http_call *call, const char *name, int64_t min, int64_t max,
                   int64_t *out, struct err *err)
{
    const char *text = http_query(call, name);
    return text && parse_int(text, min, max, out, err) < 0 ? fail_within(err, "%s", name) : 0;
}

const char *http_header(const struct http_call *call, const char *name)
{
    return MHD_lookup_connection_value(call->connection, MHD_HEADER_KIND, name);
}

const char *http_cookie(const struct http_call *call, const char *name)
{
    return MHD_lookup_connection_value(call->connection, MHD_COOKIE_KIND, name);
}

const struct caller *http_caller(const struct http_call *call)
{
    return &call->caller;
}

bool http_still_authorised(const struct http_call *call)
{
    struct caller caller = call->caller;
    struct err ignored;
    return access_check(call, &caller, &ignored) == 0;
}

bool http_is_secure(const struct http_call *call)
{
    const char *scheme = call->via_trusted_proxy ? http_header(call, "X-Forwarded-Proto") : NULL;
    return scheme ? strncasecmp(scheme, "https", 5) == 0 : call->origin->is_tls;
}

struct buf http_take_body(struct http_call *call)
{
    struct buf body = call->body;
    call->body = (struct buf){0};
    return body;
}

static int64_t count_values(const struct json *value)
{
    int64_t count = 1;
    JSON_EACH (item, value)
        count += count_values(item);
    return count;
}

static int check_body(struct http_call *call, const struct json *body, struct err *err)
{
    if (!body)
        return fail_within(err, "the request's body");
    if (json_type(body) != JSON_OBJECT)
        return fail_invalid(err, "the request's body: it must be a JSON object");
    burden_add(call, count_values(body) * JSON_VALUE_BYTES);
    return burden_check(call, err);
}

const struct json *http_json(struct http_call *call, struct err *err)
{
    if (call->parsed_body)
        return call->parsed_body;
    /* A worker's upload may hold whole batches of vectors. */
    size_t max_values = call_is_workers(call) ? SIZE_MAX : HTTP_MAX_JSON_VALUES;
    struct json *body = call->body.len
                            ? json_parse_at_most(call->body.data, call->body.len, max_values, err)
                            : json_new_object();
    if (check_body(call, body, err) < 0) {
        json_free(body);
        return NULL;
    }
    buf_release(&call->body);
    return call->parsed_body = body;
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

int call_check_fields(struct http_call *call, struct err *err)
{
    const char *fields = call->route->fields;
    if (!fields || str_eq(fields, ROUTE_ANY_BODY))
        return 0;
    const struct json *body = http_json(call, err);
    return body ? check_members(body, "", fields, err) : -1;
}
