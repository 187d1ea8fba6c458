#include "webgui/access/origin.h"

#include "webgui/core/config.h"
#include "webgui/http/address.h"
#include "webgui/http/call.h"

#include <strings.h>

bool host_is_local(const char *host)
{
    struct address address;
    if (address_parse(host, strlen(host), &address))
        return address_is_loopback(&address);
    size_t len = strcspn(host, ":"), local_len = strlen("localhost");
    if (len < local_len || strncasecmp(host + len - local_len, "localhost", local_len) != 0)
        return false;
    return len == local_len || host[len - local_len - 1] == '.';
}

static bool is_allowed(const char *origin)
{
    static const char *const editors[] = {"vscode-webview://", "vscode-file://"};
    for (size_t i = 0; i < ARRAY_LEN(editors); i++)
        if (str_starts_with(origin, editors[i]))
            return true;
    size_t len = strlen(origin);
    for (size_t i = 0; i < config.allowed_origins.count; i++) {
        const char *allowed = config.allowed_origins.words[i];
        if (str_eq(allowed, "*") || (strncasecmp(allowed, origin, len) == 0 &&
                                     (!allowed[len] || str_eq(allowed + len, "/"))))
            return true;
    }
    return false;
}

bool origin_is_welcome(const struct http_call *call)
{
    const char *origin = http_header(call, "Origin"), *host = http_header(call, "Host");
    if (!origin || is_allowed(origin))
        return true;
    const char *authority = strstr(origin, "://");
    return authority && host && strcasecmp(authority + 3, host) == 0;
}

bool origin_serve_cors(struct http_call *call)
{
    const char *origin = http_header(call, "Origin");
    if (!origin || !call->route || str_starts_with(call->route->path, "/admin") ||
        !is_allowed(origin))
        return false;
    http_add_header(call, "Access-Control-Allow-Origin", origin);
    http_add_header(call, "Vary", "Origin");
    if (!str_eq(call->method, "OPTIONS"))
        return false;
    const char *headers = http_header(call, "Access-Control-Request-Headers");
    http_add_header(call, "Access-Control-Allow-Methods", "GET, POST");
    http_add_header(call, "Access-Control-Allow-Headers", str_empty(headers) ? "*" : headers);
    http_add_header(call, "Access-Control-Max-Age", "3600");
    call->route = NULL; /* it did not run, so it is not audited */
    http_reply(call, 204, NULL, "", 0);
    return true;
}
