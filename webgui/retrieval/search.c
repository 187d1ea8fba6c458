/* Searching the sources, for editors' keys and for people who are logged in. The words travel in a
 * body, since proxies log addresses. */
#include "webgui/retrieval/search.h"

#include "lib/worker/protocol.h"
#include "webgui/access/allowance.h"
#include "webgui/retrieval/retrieval.h"

#define MAX_QUERY_BYTES 4096
#define DEFAULT_LIMIT 10
#define MAX_SEARCHES 256

struct search {
    struct lookup *lookup; /* until it is done */
    struct http_call *call;
    search_reply_fn *reply;
    struct caller counted; /* whose limits it counts against; {0} is nobody */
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
    allowance_end(&search->counted, 0);
    lookup_cancel(search->lookup);
    free(search);
    n_searches--;
}

static void answer(void *context, struct lookup *lookup)
{
    struct search *search = context;
    struct err err;
    err_set(&err, ERR_CONFLICT, "the sources have just changed; search again");
    search->reply(search->call, lookup->found[0] ? lookup : NULL, &err);
    search->lookup = NULL;
    search_free(search);
}

int search_read_text(const struct json *body, const char *key, const char **text, struct err *err)
{
    *text = "";
    if (json_read_str(body, key, text, err) < 0)
        return -1;
    if (!(*text)[strspn(*text, " \t\r\n")] || strlen(*text) > MAX_QUERY_BYTES)
        return fail_invalid(err, "\"%s\" must be some words or a name, of at most %d bytes", key,
                            MAX_QUERY_BYTES);
    return 0;
}

int search_read_sources(const struct json *body, struct search_request *request, struct err *err)
{
    const struct json *list = NULL;
    if (json_read_typed(body, "sources", JSON_ARRAY, &list, err) < 0)
        return -1;
    JSON_EACH (name, list)
        if (request->n_sources == MAX_SOURCES ||
            !(request->sources[request->n_sources++] = json_as_str(name, NULL)))
            return fail_invalid(err, "\"sources\" must be a list of up to %d names", MAX_SOURCES);
    return 0;
}

static int admit(const struct caller *caller, struct search *search, struct err *err)
{
    if (n_searches > MAX_SEARCHES) {
        err_set(err, ERR_OVERLOADED, "%d searches are waiting, the limit; try again", MAX_SEARCHES);
        err->retry_after_s = 1;
        return -1;
    }
    if (allowance_begin(caller, err) < 0)
        return -1;
    search->counted = *caller;
    return 0;
}

void search_start(struct http_call *call, const struct search_request *request,
                  search_reply_fn *reply)
{
    struct err err;
    struct search *search = xmalloc(sizeof *search);
    *search = (struct search){
        lookup_new(http_caller(call), request->sources, request->n_sources, &err), call, reply};
    n_searches++;
    if (!search->lookup || admit(http_caller(call), search, &err) < 0) {
        reply(call, NULL, &err);
        search_free(search);
        return;
    }
    search->lookup->queries[search->lookup->n_queries++] = (struct query){
        .text = xstrdup(request->text), .kind = request->kind, .first_line = request->first_line};
    http_on_close(call, search_free, search);
    lookup_search(search->lookup, request->limit, answer, search);
}

static void reply_with_passages(struct http_call *call, const struct lookup *lookup,
                                const struct err *err)
{
    if (!lookup) {
        http_fail(call, err);
        return;
    }
    if (lookup->queries[0].kind == QUERY_MEANING && lookup->has_index &&
        !lookup->questions.vectors) {
        http_fail_as(call, ERR_CONFLICT,
                     "no embedding model has answered; see `kennel status`, or leave \"by\" out");
        return;
    }
    struct json *body = sources_in(lookup);
    json_set(body, "passages", json_copy(lookup->found[0]));
    json_set_bool(body, "by_meaning", lookup->questions.vectors != NULL);
    json_set_number(body, "took_ms", lookup_elapsed_ms(lookup));
    http_reply_json(call, 200, body);
}

static int read_search(const struct json *body, struct search_request *request, struct err *err)
{
    static const char *const ways[] = {
        [QUERY_QUESTION] = "both", [QUERY_WORDS] = "words", [QUERY_MEANING] = "meaning"};
    const char *by = "both";
    if (search_read_text(body, "query", &request->text, err) < 0 ||
        json_read_int(body, "limit", 1, SEARCH_MAX_LIMIT, &request->limit, err) < 0 ||
        json_read_str(body, "by", &by, err) < 0 || search_read_sources(body, request, err) < 0)
        return -1;
    int kind = str_index(ways, ARRAY_LEN(ways), by);
    request->kind = MAX(kind, 0);
    return kind < 0 ? fail_invalid(err, "\"by\" must be \"words\", \"meaning\" or \"both\"") : 0;
}

static void post_search(struct http_call *call)
{
    struct err err;
    struct search_request request = {.limit = DEFAULT_LIMIT};
    const struct json *body = http_json(call, &err);
    if (body && read_search(body, &request, &err) == 0)
        search_start(call, &request, reply_with_passages);
    else
        http_fail(call, &err);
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
    {"POST", "/admin/api/search", ACCESS_MEMBER, post_search, NULL, NULL, "query sources limit by"},
    {"POST", WORKER_EMBED_PATH, ACCESS_WORKER, embedding_serve_passages, NULL, NULL},
    {0},
};
