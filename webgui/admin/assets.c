/* The admin UI's files, which are built into the program. They hold no data, so they are public. */
#include "lib/common/embedded.h"
#include "webgui/access/secret.h"
#include "webgui/admin/admin.h"
#include "webgui/http/http.h"

#define CONTENT_POLICY                                                                             \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

extern const struct embedded_file static_files[];

static const char *type_of(const char *name)
{
    if (str_ends_with(name, ".js"))
        return "text/javascript; charset=utf-8";
    if (str_ends_with(name, ".css"))
        return "text/css; charset=utf-8";
    return str_ends_with(name, ".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

static void send_asset(struct http_call *call, const struct embedded_file *file)
{
    char *tag = xasprintf("\"%.16s\"", secret_hash(file->bytes).hex);
    const char *known = http_header(call, "If-None-Match");
    http_add_header(call, "ETag", tag);
    http_add_header(call, "Cache-Control", "no-cache");
    http_add_header(call, "Content-Security-Policy", CONTENT_POLICY);
    http_add_header(call, "Referrer-Policy", "no-referrer");
    if (known && strstr(known, tag))
        http_reply(call, 304, NULL, "", 0);
    else
        http_reply(call, 200, type_of(file->name), file->bytes, file->len);
    free(tag);
}

static void get_asset(struct http_call *call)
{
    const char *name = http_path_parameter(call) ? http_path_parameter(call) : "index.html";
    for (const struct embedded_file *file = static_files; file->name; file++)
        if (str_eq(file->name, name)) {
            send_asset(call, file);
            return;
        }
    http_fail_as(call, ERR_NOT_FOUND, "there is nothing at %.200s", http_path(call));
}

/* Every link in the UI is relative to the slash. */
static void add_slash(struct http_call *call)
{
    http_add_header(call, "Location", "admin/");
    http_reply(call, 302, NULL, "", 0);
}

const struct route asset_routes[] = {
    {"GET", "/admin", ACCESS_PUBLIC, add_slash, NULL, NULL},
    {"GET", "/admin/", ACCESS_PUBLIC, get_asset, NULL, NULL},
    {"GET", "/admin/{file...}", ACCESS_PUBLIC, get_asset, NULL, NULL},
    {0},
};
