/* An admin's calls, as a list of {"route", "name"?, "query"?, "body"?}, on the data directory of an
 * earlier version. No job runs. Nothing gets a 500, and the status is still valid JSON afterwards.
 *
 * What one input changes, the next one finds, so a failure may need the corpus to come again. */
#include "lib/common/hash.h"
#include "lib/common/server_client.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/web.h"
#include "webgui/http/router.h"

#define FIXTURE "tests/fixtures/data/0.1.0-schema-9.tar.xz"
#define API "/admin/api/"
#define MAX_CALLS 6
/* No name of the fixture's starts with this, so its model, source and runs are never deleted. */
#define DELETABLE "x"

struct fuzz_worker fuzz_worker;

static void prepare_data(void)
{
    static const char devices[] =
        "{\"version\":1,\"devices\":[{\"kind\":\"cpu\",\"cores\":2,\"total_bytes\":8e9,"
        "\"free_bytes\":4e9},{\"kind\":\"gpu\",\"id\":\"GPU-1\",\"index\":0,\"backend\":\"CUDA\","
        "\"total_bytes\":8e9,\"free_bytes\":8e9}]}";
    setenv("FUZZ_DATA", fuzz_folder(), true);
    REQUIRE(system("tar -xf " FIXTURE " -C \"$FUZZ_DATA\" --strip-components=2 ./data && "
                   "mkdir -p \"$FUZZ_DATA/run\"") == 0);
    fuzz_file("run/devices.json", devices, strlen(devices));
}

/* Each is "METHOD PATH", with the path from API on. */
static struct json *list_routes(void)
{
    struct json *table = router_table_json(), *routes = json_new_array();
    JSON_EACH (row, table) {
        const char *path = json_str(row, "path", "");
        if (!str_starts_with(path, API))
            continue;
        char *route = xasprintf("%s %s", json_str(row, "method", ""), path + strlen(API));
        json_push(routes, json_new_str(route));
        free(route);
    }
    json_free(table);
    return routes;
}

static const char *find_route(const struct json *routes, const char *wanted)
{
    JSON_EACH (route, routes)
        if (str_eq(json_as_str(route, ""), wanted))
            return wanted;
    const struct json *route = json_first(routes);
    for (size_t index = str_hash(0, wanted) % json_count(routes); index > 0; index--)
        route = json_next(route);
    return json_as_str(route, "");
}

static void add_escaped(struct buf *out, const char *before, const char *text)
{
    char *escaped = url_escape(text);
    buf_printf(out, "%s%s", before, escaped);
    free(escaped);
}

static void write_address(const char *route, const struct json *call, struct buf *out)
{
    const char *path = strchr(route, ' ') + 1, *parameter_end = strchr(path, '}');
    buf_printf(out, "%.*s" API "%.*s", (int)(path - route), route, (int)strcspn(path, "{"), path);
    if (parameter_end) {
        add_escaped(out, str_starts_with(route, "DELETE") ? DELETABLE : "",
                    json_str(call, "name", "tiny"));
        buf_add_str(out, parameter_end + 1);
    }
    const struct json *query = json_get(call, "query");
    JSON_EACH (value, json_type(query) == JSON_OBJECT ? query : NULL) {
        add_escaped(out, value == json_first(query) ? "?" : "&", json_key(value));
        add_escaped(out, "=", json_as_str(value, ""));
    }
}

/* A stream never ends, an answer waits for a worker, and a removal for the watchdog. */
static bool is_held(const char *route)
{
    return strstr(route, " live") || strstr(route, " logs/") || strstr(route, "POST playground/") ||
           strstr(route, "DELETE ");
}

FUZZ_JSON_TARGET(calls)
{
    static struct json *routes;
    if (!routes) {
        prepare_data();
        fuzz_web_admin_token(); /* starts the server, which registers the routes */
        routes = list_routes();
    }
    const char *token = fuzz_web_admin_token();
    size_t n_calls = 0;
    JSON_EACH (call, calls) {
        if (n_calls++ == MAX_CALLS)
            break;
        const char *route = find_route(routes, json_str(call, "route", ""));
        struct buf address = {0};
        write_address(route, call, &address);
        fuzz_web_call(address.data, token, json_get(call, "body"),
                      is_held(route) || json_bool(call, "leave", false));
        buf_release(&address);
    }
    struct fuzz_reply status = fuzz_web_call("GET " API "status", token, NULL, false);
    REQUIRE(status.status == 200 && status.is_json);
}
