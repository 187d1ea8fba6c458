/* Searching the sources, for editors' keys and for people who are logged in. The words travel in a
 * body, since proxies log addresses. */
#include "lib/common/clock.h"
#include "webgui/access/keys.h"
#include "webgui/http/http.h"
#include "webgui/retrieval/errand.h"
#include "webgui/retrieval/reach.h"
#include "webgui/retrieval/retrieval.h"
#include "webgui/sources/source.h"

#define MAX_QUERY_BYTES 4096
#define DEFAULT_LIMIT 10
#define MAX_LIMIT 100
#define MAX_SEARCHES 256

struct search {
    struct errand errand;
    struct http_call *call;
    int64_t key_id; /* that it counts against, or 0 */
    struct reach reach;
    char *query;
    int limit;
    struct json *found;
    int64_t began_us;
};

static int n_searches;

static void run_search(struct errand *errand)
{
    struct search *search = CONTAINER_OF(errand, struct search, errand);
    search->found = reach_search(&search->reach, NULL, 0, search->query, (size_t)search->limit);
}

static struct json *sources_in(const struct reach *reach)
{
    struct json *body = json_new_object(), *sources = json_set_array(body, "sources");
    for (size_t i = 0; i < reach->count; i++) {
        struct json *source = json_push_object(sources);
        json_set_str(source, "name", reach->sources[i].name);
        json_set_bool(source, "indexed", reach->sources[i].version != 0);
    }
    return body;
}

static void answer(struct errand *errand)
{
    struct search *search = CONTAINER_OF(errand, struct search, errand);
    if (!reach_holds(&search->reach, http_caller(search->call))) {
        http_fail_as(search->call, ERR_CONFLICT, "the sources have just changed; search again");
        return;
    }
    struct json *body = sources_in(&search->reach);
    json_set(body, "passages", search->found);
    search->found = NULL;
    json_set_number(body, "took_ms", (double)(monotonic_us() - search->began_us) / 1000);
    http_reply_json(search->call, 200, body);
}

static void search_free(struct errand *errand)
{
    struct search *search = CONTAINER_OF(errand, struct search, errand);
    struct key *key = keys_find_by_id(search->key_id);
    if (key)
        key_end_request(key);
    reach_release(&search->reach);
    json_free(search->found);
    free(search->query);
    free(search);
    n_searches--;
}

static void abandon(void *errand)
{
    errand_cancel(errand);
}

static int read_sources(const struct json *body, struct reach *reach, struct err *err)
{
    const struct json *list = NULL;
    const char *names[MAX_SOURCES];
    size_t count = 0;
    if (json_read_typed(body, "sources", JSON_ARRAY, &list, err) < 0)
        return -1;
    JSON_EACH (name, list)
        if (count == MAX_SOURCES || !(names[count++] = json_as_str(name, NULL)))
            return fail_invalid(err, "\"sources\" must be a list of up to %d names", MAX_SOURCES);
    return count > 0 ? reach_narrow(reach, names, count, err) : 0;
}

static int read_search(const struct json *body, struct search *search, struct err *err)
{
    const char *query = "";
    if (json_read_str(body, "query", &query, err) < 0 ||
        json_read_int(body, "limit", 1, MAX_LIMIT, &search->limit, err) < 0)
        return -1;
    if (!query[strspn(query, " \t\r\n")] || strlen(query) > MAX_QUERY_BYTES)
        return fail_invalid(err, "\"query\" must be some words or a name, of at most %d bytes",
                            MAX_QUERY_BYTES);
    search->query = xstrdup(query);
    return read_sources(body, &search->reach, err);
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
    struct search *search = xmalloc(sizeof *search);
    *search =
        (struct search){.errand = {.work = run_search, .done = answer, .release = search_free},
                        .call = call,
                        .reach = reach_of(http_caller(call)),
                        .limit = DEFAULT_LIMIT,
                        .began_us = monotonic_us()};
    n_searches++;
    struct err err;
    const struct json *body = http_json(call, &err);
    if (!body || read_search(body, search, &err) < 0 ||
        admit(http_caller(call), search, &err) < 0) {
        http_fail(call, &err);
        search_free(&search->errand);
        return;
    }
    http_on_close(call, abandon, &search->errand);
    errand_start(&search->errand, LANE_SEARCH);
}

static void get_sources(struct http_call *call)
{
    struct reach reach = reach_of(http_caller(call));
    http_reply_json(call, 200, sources_in(&reach));
    reach_release(&reach);
}

const struct route search_routes[] = {
    {"GET", "/v1/sources", ACCESS_EDITOR, get_sources, NULL, NULL},
    {"POST", "/v1/search", ACCESS_EDITOR, post_search, NULL, NULL},
    {"GET", "/admin/api/playground/sources", ACCESS_MEMBER, get_sources, NULL, NULL},
    {"POST", "/admin/api/search", ACCESS_MEMBER, post_search, NULL, NULL, "query sources limit"},
    {0},
};
