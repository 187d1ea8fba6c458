/* What a worker host's agent tells the server. Whatever it says, the admin's list of hosts is still
 * valid JSON afterwards. */
#include "lib/join/join.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/web.h"

#define JOIN_TOKEN "0123456789abcdef0123456789abcdef"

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
    struct fuzz_reply reply = fuzz_web_call("POST " JOIN_POLL_PATH, JOIN_TOKEN, poll, true);
    REQUIRE(reply.status != 401 && (reply.status == 0 || reply.is_json));
    reply = fuzz_web_call("GET /admin/api/hosts", fuzz_web_admin_token(), NULL, false);
    REQUIRE(reply.status == 200 && reply.is_json);
    json_free(poll);
}
