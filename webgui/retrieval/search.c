/* Searching the sources, for editors' keys and for people who are logged in. The words travel in a
 * body, since proxies log addresses. */
#include "lib/common/clock.h"
#include "webgui/access/keys.h"
#include "webgui/http/http.h"
#include "webgui/retrieval/lookup.h"
#include "webgui/retrieval/retrieval.h"
#include "webgui/sources/source.h"

#define MAX_QUERY_BYTES 4096
#define DEFAULT_LIMIT 10
#define MAX_LIMIT 100
#define MAX_SEARCHES 256

struct search {
    struct lookup *lookup; /* until it is done */
    struct http_call *call;
    int64_t key_id; /* that it counts against, or 0 */
};

static int n_searches;

static struct json *sources_in(const struct lookup *lookup)
{
    struct json *body = json_new_object(), *sources = json_set_array(body, "sources");
    for (size_t i = 0; i < lookup->sources.count; i++) {
        struct json *source = json_push_object(sources);
        json_set_str(source, "name", lookup->sources.items[i].name);
        json_set_bool(source, "indexed", lookup->sources.items[i].version != 0);
    }
    return body;
}

static void search_free(void *context)
{
    struct search *search = context;
    struct key *key = keys_find_by_id(search->key_id);
    if (key)
        key_end_request(key);
    lookup_cancel(search->lookup);
    free(search);
    n_searches--;
}

static void answer(void *context, struct lookup *lookup)
{
    struct search *search = context;
    if (lookup->found[0]) {
        struct json *body = sources_in(lookup);
        json_set(body, "passages", json_copy(lookup->found[0]));
        json_set_number(body, "took_ms", lookup_elapsed_ms(lookup));
        http_reply_json(search->call, 200, body);
    } else {
        http_fail_as(search->call, ERR_CONFLICT, "the sources have just changed; search again");
    }
    search_free(search);
}

static int read_search(const struct json *body, struct search *search, int *limit, struct err *err)
{
    const struct json *list = NULL;
    const char *query = "", *names[MAX_SOURCES];
    size_t count = 0;
    if (json_read_str(body, "query", &query, err) < 0 ||
        json_read_int(body, "limit", 1, MAX_LIMIT, limit, err) < 0 ||
        json_read_typed(body, "sources", JSON_ARRAY, &list, err) < 0)
        return -1;
    if (!query[strspn(query, " \t\r\n")] || strlen(query) > MAX_QUERY_BYTES)
        return fail_invalid(err, "\"query\" must be some words or a name, of at most %d bytes",
                            MAX_QUERY_BYTES);
    JSON_EACH (name, list)
        if (count == MAX_SOURCES || !(names[count++] = json_as_str(name, NULL)))
            return fail_invalid(err, "\"sources\" must be a list of up to %d names", MAX_SOURCES);
    if (!(search->lookup = lookup_new(http_caller(search->call), names, count, err)))
        return -1;
    search->lookup->queries[search->lookup->n_queries++].text = xstrdup(query);
    return 0;
}

static int admit(const struct caller *caller, struct search *search, struct err *err)
{
    if (n_searches > MAX_SEARCHES) {
        err_set(err, ERR_OVERLOADED, "%d searches are waiting, the limit; try again", MAX_SEARCHES);
        err->retry_after_s = 1;
        return -1;
    }
    struct key *key = caller->kind == CALLER_KEY ? keys_find_by_id(caller->key_id) : NULL;
    if (key && key_begin_request(key, monotonic_ms(), err) < 0)
        return -1;
    search->key_id = key ? key->id : 0;
    return 0;
}

static void post_search(struct http_call *call)
{
    struct search *search = xcalloc(1, sizeof *search);
    search->call = call;
    n_searches++;
    struct err err;
    int limit = DEFAULT_LIMIT;
    const struct json *body = http_json(call, &err);
    if (!body || read_search(body, search, &limit, &err) < 0 ||
        admit(http_caller(call), search, &err) < 0) {
        http_fail(call, &err);
        search_free(search);
        return;
    }
    http_on_close(call, search_free, search);
    lookup_search(search->lookup, limit, answer, search);
}

static void get_sources(struct http_call *call)
{
    struct lookup *lookup = lookup_new(http_caller(call), NULL, 0, NULL);
    http_reply_json(call, 200, sources_in(lookup));
    lookup_cancel(lookup);
}

const struct route search_routes[] = {
    {"GET", "/v1/sources", ACCESS_EDITOR, get_sources, NULL, NULL},
    {"POST", "/v1/search", ACCESS_EDITOR, post_search, NULL, NULL},
    {"GET", "/admin/api/playground/sources", ACCESS_MEMBER, get_sources, NULL, NULL},
    {"POST", "/admin/api/search", ACCESS_MEMBER, post_search, NULL, NULL, "query sources limit"},
    {0},
};
