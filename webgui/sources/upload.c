/* An archive, in pieces. It replaces the one before only when its last byte has come. */
#include "lib/common/file.h"
#include "lib/corpus/source.h"
#include "webgui/core/background.h"
#include "webgui/core/config.h"
#include "webgui/http/deferred.h"
#include "webgui/http/piece.h"
#include "webgui/sources/routes.h"
#include "webgui/tuning/tuning.h"

#define MAX_UPLOAD_BYTES (4 * GIB)

struct delivery {
    struct deferred deferred;
    struct source *source; /* not freed while it is `receiving` */
    char *partial_path, *path;
    struct upload_piece piece;
    int rc;
    struct err err;
};

static bool is_last(const struct delivery *delivery)
{
    return piece_end(&delivery->piece) == delivery->piece.total;
}

static void store(void *context)
{
    struct delivery *delivery = context;
    delivery->rc = piece_store(&delivery->piece, delivery->partial_path, &delivery->err);
    if (delivery->rc == 0 && is_last(delivery))
        delivery->rc = file_rename_durably(delivery->partial_path, delivery->path, &delivery->err);
}

static void release(struct delivery *delivery)
{
    buf_release(&delivery->piece.bytes);
    free(delivery->partial_path);
    free(delivery->path);
    free(delivery);
}

static void acknowledge(void *context)
{
    struct delivery *delivery = context;
    delivery->source->receiving = false;
    tuning_step_soon();
    if (delivery->rc < 0) {
        deferred_fail(&delivery->deferred, &delivery->err);
    } else {
        if (is_last(delivery))
            source_ask(delivery->source, WISH_FETCH);
        struct receipt receipt = {delivery->deferred.call, 200, json_new_object()};
        json_set_int(receipt.body, "received_bytes", piece_end(&delivery->piece));
        source_save(delivery->source, receipt);
    }
    release(delivery);
}

static int check_can_receive(const struct source *source, struct err *err)
{
    if (!source_is_upload(source))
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
        release(delivery);
        return;
    }
    source->receiving = true;
    delivery->source = source;
    delivery->partial_path = source_path(config.data_dir, source->name, SOURCE_UPLOAD ".partial");
    delivery->path = source_path(config.data_dir, source->name, SOURCE_UPLOAD);
    deferred_begin(&delivery->deferred, call);
    run_in_background(store, acknowledge, delivery);
}
