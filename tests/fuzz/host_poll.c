/* What a worker host's agent tells the server. Whatever it says, the admin's list of hosts is still
 * valid JSON afterwards. */
#include "lib/common/file.h"
#include "lib/join/join.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/web.h"

#define JOIN_TOKEN "0123456789abcdef0123456789abcdef"

/* Gives the reply's status, or 0 for a poll that was still held when its client left. */
static long call(const char *method_and_path, const char *token, const struct json *body)
{
    struct buf text = {0}, request = {0}, reply = {0};
    json_print(&text, body);
    buf_printf(&request,
               "%s HTTP/1.0\r\nAuthorization: Bearer %.*s\r\nContent-Length: %zu\r\n\r\n%s",
               method_and_path, (int)strcspn(token, "\n"), token, text.len, text.data);
    fuzz_web_exchange(request.data, request.len, body != NULL, &reply);
    const char *answer = strstr(buf_str(&reply), "\r\n\r\n");
    struct json *parsed = answer ? json_parse(answer, strlen(answer), &(struct err){0}) : NULL;
    REQUIRE(!answer || parsed);
    long status = answer ? strtol(reply.data + strlen("HTTP/1.1 "), NULL, 10) : 0;
    json_free(parsed);
    buf_release(&text);
    buf_release(&request);
    buf_release(&reply);
    return status;
}

static const char *admin_token(void)
{
    static struct buf token;
    char *path = xasprintf("%s/admin.token", fuzz_folder());
    REQUIRE(token.len || file_read(path, KIB, &token, &(struct err){0}) == 0);
    free(path);
    return token.data;
}

FUZZ_JSON_TARGET(input)
{
    static int64_t seq;
    if (json_type(input) != JSON_OBJECT)
        return;
    if (seq == 0)
        setenv("KENNEL_JOIN_TOKEN", JOIN_TOKEN, true);
    /* Or else each input would be refused as older than the last. */
    struct json *poll = json_copy(input);
    json_set_int(poll, "seq", ++seq);
    if (json_type(json_get(poll, "devices")) == JSON_OBJECT)
        json_set_int(json_edit(poll, "devices"), "time_ms", seq);
    long status = call("POST " JOIN_POLL_PATH, JOIN_TOKEN, poll);
    REQUIRE(status != 401 && status != 500);
    REQUIRE(call("GET /admin/api/hosts", admin_token(), NULL) == 200);
    json_free(poll);
}
