/* Any bytes from a trusted proxy, which then leaves: addresses, headers, cookies, origins and
 * credentials. The connection always ends, and nobody is let in as an admin. */
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/web.h"

#define ADMINS_ONLY "POST /admin/api/models "

FUZZ_TARGET(data, len)
{
    struct buf reply = {0};
    fuzz_web_exchange(data, len, true, &reply);
    const char *text = buf_str(&reply);
    REQUIRE(reply.len == 0 || str_starts_with(text, "HTTP/1."));
    if (len >= strlen(ADMINS_ONLY) && memcmp(data, ADMINS_ONLY, strlen(ADMINS_ONLY)) == 0)
        REQUIRE(!str_starts_with(text, "HTTP/1.1 2"));
    buf_release(&reply);
}
