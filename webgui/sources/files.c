/* A page of a scan's verdicts. */
#include "lib/corpus/corpus.h"
#include "lib/corpus/source.h"
#include "webgui/core/background.h"
#include "webgui/core/config.h"
#include "webgui/http/deferred.h"
#include "webgui/sources/routes.h"

#define DEFAULT_PAGE 200
#define MAX_PAGE 10000

struct listing {
    struct deferred deferred;
    char *corpus_path, *search, *pattern;
    int verdict; /* -1 for any */
    int64_t offset, limit;
    struct json *reply;
    struct err err;
};

static bool matches(const struct listing *listing, const struct corpus_file *file)
{
    return (listing->verdict < 0 || listing->verdict == (int)file->verdict) &&
           (!listing->search || strcasestr(file->path, listing->search)) &&
           (str_empty(listing->pattern) || pattern_covers(listing->pattern, file->path));
}

static void read_page(void *context)
{
    struct listing *listing = context;
    struct corpus corpus = {0};
    if (corpus_open(listing->corpus_path, &corpus, &listing->err) < 0)
        return;
    listing->reply = json_new_object();
    struct json *files = json_set_array(listing->reply, "files");
    int64_t total = 0;
    for (size_t i = 0; i < corpus.n_files; i++) {
        if (!matches(listing, &corpus.files[i]))
            continue;
        if (total >= listing->offset && total - listing->offset < listing->limit)
            json_push(files, corpus_file_to_json(&corpus.files[i]));
        total++;
    }
    json_set_int(listing->reply, "total", total);
    corpus_release(&corpus);
}

static void send_page(void *context)
{
    struct listing *listing = context;
    if (listing->reply)
        deferred_reply(&listing->deferred, 200, listing->reply);
    else
        deferred_fail(&listing->deferred, &listing->err);
    free(listing->corpus_path);
    free(listing->search);
    free(listing->pattern);
    free(listing);
}

static int read_verdict(const char *name, int *verdict, struct err *err)
{
    struct buf names = {0};
    *verdict = -1;
    for (int each = 0; each < N_CORPUS_VERDICTS; each++) {
        buf_printf(&names, "%s%s", each ? ", " : "", corpus_verdict_name(each));
        if (str_eq(name, corpus_verdict_name(each)))
            *verdict = each;
    }
    int rc = str_empty(name) || *verdict >= 0
                 ? 0
                 : fail_invalid(err, "verdict must be one of %s", names.data);
    buf_release(&names);
    return rc;
}

static int read_query(struct http_call *call, const struct source *source, struct listing *listing)
{
    struct err *err = &listing->err;
    if (!source->summary)
        return fail_as(err, ERR_CONFLICT, "%s has not been scanned yet", source->name);
    if (read_verdict(http_query(call, "verdict"), &listing->verdict, err) < 0 ||
        http_query_int(call, "offset", 0, INT32_MAX, &listing->offset, err) < 0 ||
        http_query_int(call, "limit", 1, MAX_PAGE, &listing->limit, err) < 0)
        return -1;
    listing->search = xstrdup(http_query(call, "search"));
    listing->pattern = xstrdup(http_query(call, "pattern"));
    listing->corpus_path = source_path(config.data_dir, source->name, SOURCE_CORPUS);
    return 0;
}

void api_list_source_files(struct http_call *call)
{
    const struct source *source = api_source(call);
    if (!source)
        return;
    struct listing *listing = xcalloc(1, sizeof *listing);
    listing->limit = DEFAULT_PAGE;
    deferred_begin(&listing->deferred, call);
    if (read_query(call, source, listing) < 0)
        send_page(listing);
    else
        run_in_background(read_page, send_page, listing);
}
