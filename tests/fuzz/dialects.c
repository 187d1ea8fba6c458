/* Every dialect, from a request to its reply: {"route", "body", "text"?, "results"?}. "text" is
 * what the model says, and "results" is for a worker that sends anything. Every reply and every
 * frame of a stream is valid JSON, and a task that a proper worker has answered is a success. */
#include "webgui/dialects/dialects.h"
#include "lib/common/hash.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/web.h"

static const struct route *find_route(const char *path)
{
    const struct route *routes[128];
    size_t count = 0;
    for (const struct route *const *table = dialect_tables; *table; table++)
        for (const struct route *route = *table; route->path && count < ARRAY_LEN(routes); route++)
            if (str_eq((routes[count++] = route)->path, path))
                return route;
    REQUIRE(count > 0);
    return routes[str_hash(0, path) % count];
}

/* In HTTP/1.0, so that a stream is not chunked. */
static void write_request(const struct json *input, struct buf *request)
{
    const struct route *route = find_route(json_str(input, "route", ""));
    struct buf body = {0};
    json_print(&body, json_get(input, "body"));
    buf_printf(request, "%s %.*s%s HTTP/1.0\r\nContent-Length: %zu\r\n\r\n%s", route->method,
               (int)strcspn(route->path, "{"), route->path, strchr(route->path, '{') ? "coder" : "",
               body.len, body.data);
    buf_release(&body);
}

static void require_json(const char *text, size_t len)
{
    struct err err;
    struct json *value = json_parse(text, len, &err);
    if (!value && !strstr(err.message, "nested deeper"))
        BUG("%s in %.*s", err.message, (int)len, text);
    json_free(value);
}

static void check_frames(const char *body, bool is_events)
{
    for (size_t len; *body; body += len + 1) {
        len = strcspn(body, "\n");
        REQUIRE(body[len] == '\n');
        if (!is_events)
            require_json(body, len);
        else if (str_starts_with(body, "data: ") && !str_starts_with(body, "data: [DONE]\n"))
            require_json(body + strlen("data: "), len - strlen("data: "));
        else
            REQUIRE(len == 0 || strchr(":de", *body));
    }
}

static void check_reply(const struct buf *reply)
{
    require_text(buf_str(reply), reply->len);
    const char *body = strstr(buf_str(reply), "\r\n\r\n");
    REQUIRE(body && str_starts_with(reply->data, "HTTP/1."));
    char *head = xstrndup(reply->data, body - reply->data);
    body += strlen("\r\n\r\n");
    long status = strtol(head + strlen("HTTP/1.1 "), NULL, 10);
    if (!fuzz_worker.results && (status == 500 || (fuzz_worker.n_tasks == 1 && status > 400)))
        BUG("the reply is %s", reply->data);
    if (strstr(head, "application/json"))
        require_json(body, strlen(body));
    else if (strstr(head, "text/event-stream") || strstr(head, "application/x-ndjson"))
        check_frames(body, strstr(head, "text/event-stream"));
    free(head);
}

FUZZ_JSON_TARGET(input)
{
    struct buf request = {0}, reply = {0};
    fuzz_worker = (struct fuzz_worker){json_str(input, "text", "x"), json_get(input, "results"), 0};
    write_request(input, &request);
    fuzz_web_exchange(request.data, request.len, false, &reply);
    check_reply(&reply);
    buf_release(&request);
    buf_release(&reply);
}
