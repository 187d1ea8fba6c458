#include "webgui/http/router.h"

#include "webgui/core/config.h"
#include "webgui/http/call.h"

#define ADMIN_API "/admin/api/"

static const char *const access_names[N_ACCESSES] = {
    [ACCESS_NOBODY] = "nobody", [ACCESS_PUBLIC] = "public",   [ACCESS_EDITOR] = "editor",
    [ACCESS_WORKER] = "worker", [ACCESS_METRICS] = "metrics", [ACCESS_MEMBER] = "member",
    [ACCESS_VIEWER] = "viewer", [ACCESS_ADMIN] = "admin",     [ACCESS_HOST] = "host",
};

static struct route *routes;
static size_t n_routes;

void router_add(const struct route *const *tables)
{
    for (; *tables; tables++)
        for (const struct route *route = *tables; route->path; route++) {
            struct route *added = ARRAY_PUSH(routes, n_routes);
            *added = *route;
            if (!route->fields && str_starts_with(route->path, ADMIN_API) &&
                !str_eq(route->method, "GET"))
                added->fields = "";
        }
}

struct span {
    const char *start;
    size_t len;
};

static bool path_matches(const char *pattern, const char *path, struct span *parameter)
{
    *parameter = (struct span){0};
    /* The UI's files are a catch-all under /admin/, which must not stand in for the API. */
    if (str_starts_with(path, ADMIN_API) && !str_starts_with(pattern, ADMIN_API))
        return false;
    size_t literal = strcspn(pattern, "{");
    if (!pattern[literal] || strncmp(pattern, path, literal) != 0)
        return str_eq(pattern, path);
    const char *rest = strchr(pattern, '}') + 1, *start = path + literal;
    *parameter = (struct span){start, strcspn(start, str_ends_with(pattern, "...}") ? "" : "/")};
    return parameter->len > 0 && str_eq(rest, start + parameter->len);
}

static bool method_matches(const struct route *route, const char *method)
{
    return str_eq(route->method, str_eq(method, "HEAD") ? "GET" : method) ||
           str_eq(route->method, method);
}

/* A base address that ends in a slash, joined to a path that starts with one, is common. */
static char *with_single_slashes(const char *url)
{
    struct buf path = {0};
    for (; *url; url++)
        if (!str_starts_with(url, "//"))
            buf_add_char(&path, *url);
    return buf_detach(&path);
}

static const char *without_base_path(const char *url)
{
    size_t len = strlen(config.base_path);
    return str_starts_with(url, config.base_path) && strchr("/", url[len]) ? url + len : url;
}

/* Takes the match with the shortest parameter, so that a literal path beats a catch-all. A NULL
 * method is any. */
static bool find_route(struct http_call *call, const char *method)
{
    bool found = false;
    struct span parameter, best = {0};
    for (size_t i = 0; i < n_routes; i++) {
        if (!path_matches(routes[i].path, *call->path ? call->path : "/", &parameter) ||
            (method && !method_matches(&routes[i], method)) || (found && parameter.len >= best.len))
            continue;
        found = true;
        best = parameter;
        call->route = &routes[i];
    }
    if (best.start)
        call->path_parameter = call_keep_decoded(call, best.start, best.len);
    return found;
}

static int fail_as_wrong_method(struct http_call *call, struct err *err)
{
    struct buf allowed = {0};
    struct span parameter;
    for (size_t i = 0; i < n_routes; i++)
        if (path_matches(routes[i].path, *call->path ? call->path : "/", &parameter) &&
            !strstr(buf_str(&allowed), routes[i].method))
            buf_printf(&allowed, "%s%s", allowed.len ? ", " : "", routes[i].method);
    http_add_header(call, "Allow", buf_str(&allowed));
    err_set(err, ERR_METHOD, "%.200s does not take %.20s" REMEDY "use %s", call->path, call->method,
            buf_str(&allowed));
    buf_release(&allowed);
    return -1;
}

int router_match(struct http_call *call, const char *url, struct err *err)
{
    char *whole = with_single_slashes(url);
    const char *path = without_base_path(whole);
    call->path = call_keep(call, path, strlen(path));
    free(whole);
    if (find_route(call, call->method))
        return 0;
    if (find_route(call, NULL))
        return fail_as_wrong_method(call, err);
    return fail_as(err, ERR_NOT_FOUND, "there is no route %.200s" REMEDY "%s", call->path,
                   str_starts_with(call->path, ADMIN_API)
                       ? "docs/openapi.yaml lists the admin API's"
                       : "OpenAI's clients need a base address that ends in /v1, and the others "
                         "one that does not");
}

struct json *router_table_json(void)
{
    struct json *table = json_new_array();
    for (size_t i = 0; i < n_routes; i++) {
        struct json *row = json_push_object(table);
        json_set_str(row, "method", routes[i].method);
        json_set_str(row, "path", routes[i].path);
        json_set_str(row, "access", access_names[routes[i].access]);
        json_set_str(row, "audit", routes[i].audit);
        json_set_str(row, "fields", routes[i].fields);
    }
    return table;
}
