/* The routes that work on a source's files, off the loop's thread. */
#include "lib/common/file.h"
#include "lib/corpus/corpus.h"
#include "lib/corpus/source.h"
#include "webgui/core/background.h"
#include "webgui/core/config.h"
#include "webgui/http/deferred.h"
#include "webgui/http/piece.h"
#include "webgui/sources/routes.h"

#define DEFAULT_PAGE 200
#define MAX_PAGE 10000
#define MAX_UPLOAD_BYTES (4 * GIB)

struct listing {
    struct deferred deferred;
    char *corpus_path;
    struct corpus_query query;
    struct json *reply;
    struct err err;
};

static void read_page(void *context)
{
    struct listing *listing = context;
    listing->reply = corpus_page(listing->corpus_path, &listing->query, &listing->err);
}

static void send_page(void *context)
{
    struct listing *listing = context;
    if (listing->reply)
        deferred_reply(&listing->deferred, 200, listing->reply);
    else
        deferred_fail(&listing->deferred, &listing->err);
    free(listing->corpus_path);
    free(listing->query.verdict);
    free(listing->query.search);
    free(listing->query.pattern);
    free(listing);
}

void api_list_source_files(struct http_call *call)
{
    const struct source *source = api_source(call);
    if (!source)
        return;
    struct listing *listing = xcalloc(1, sizeof *listing);
    struct corpus_query *query = &listing->query;
    *query = (struct corpus_query){xstrdup(http_query(call, "verdict")),
                                   xstrdup(http_query(call, "search")),
                                   xstrdup(http_query(call, "pattern")), .limit = DEFAULT_PAGE};
    listing->corpus_path = source_path(config.data_dir, source->name, SOURCE_CORPUS);
    deferred_begin(&listing->deferred, call);
    if (!source->summary)
        err_set(&listing->err, ERR_CONFLICT, "%s has not been scanned yet", source->name);
    if (!source->summary ||
        http_query_int(call, "offset", 0, INT32_MAX, &query->offset, &listing->err) < 0 ||
        http_query_int(call, "limit", 1, MAX_PAGE, &query->limit, &listing->err) < 0)
        send_page(listing);
    else
        run_in_background(read_page, send_page, listing);
}

/* A piece of an archive, which is scanned only if the last comes and its sender is still there. */
struct delivery {
    struct deferred deferred;
    struct source *source; /* not freed while it is `receiving` */
    char *partial_path;
    struct upload_piece piece;
    int rc;
    struct err err;
};

static void store(void *context)
{
    struct delivery *delivery = context;
    delivery->rc = piece_store(&delivery->piece, delivery->partial_path, &delivery->err);
}

static void acknowledge(void *context)
{
    struct delivery *delivery = context;
    struct source *source = delivery->source;
    char *path = source_path(config.data_dir, source->name, SOURCE_NEW_UPLOAD);
    source->receiving = false;
    jobs_step_soon();
    bool is_whole = delivery->deferred.call && piece_end(&delivery->piece) == delivery->piece.total;
    if (delivery->rc < 0 ||
        (is_whole && file_rename_durably(delivery->partial_path, path, &delivery->err) < 0)) {
        deferred_fail(&delivery->deferred, &delivery->err);
    } else {
        if (is_whole)
            source_ask(source, WISH_FETCH);
        struct receipt receipt = {delivery->deferred.call, 200, json_new_object()};
        json_set_int(receipt.body, "received_bytes", piece_end(&delivery->piece));
        source_save(source, receipt);
    }
    buf_release(&delivery->piece.bytes);
    free(delivery->partial_path);
    free(delivery);
    free(path);
}

static int check_can_receive(const struct source *source, struct err *err)
{
    if (json_get(source->settings, "location"))
        return fail_as(err, ERR_CONFLICT, "%s has a location, so it takes no upload", source->name);
    if (source->receiving)
        return fail_as(err, ERR_CONFLICT, "send the pieces of an upload one at a time");
    return 0;
}

void api_upload_source(struct http_call *call)
{
    struct source *source = api_source(call);
    if (!source)
        return;
    struct delivery *delivery = xcalloc(1, sizeof *delivery);
    if (check_can_receive(source, &delivery->err) < 0 ||
        piece_read(call, MAX_UPLOAD_BYTES, &delivery->piece, &delivery->err) < 0) {
        http_fail(call, &delivery->err);
        buf_release(&delivery->piece.bytes);
        free(delivery);
        return;
    }
    source->receiving = true;
    delivery->source = source;
    delivery->partial_path = source_path(config.data_dir, source->name, SOURCE_UPLOAD ".partial");
    deferred_begin(&delivery->deferred, call);
    run_in_background(store, acknowledge, delivery);
}
