/* An adapter's file, in pieces. They gather under run/, which each start empties, and the last one
 * is answered as an import. */
#include "webgui/adapters/upload.h"

#include "webgui/adapters/adapters.h"
#include "webgui/core/background.h"
#include "webgui/core/config.h"
#include "webgui/http/deferred.h"
#include "webgui/http/piece.h"

#include <unistd.h>

struct upload {
    struct deferred deferred;
    char *name, *model, *path;
    struct upload_piece piece;
    bool failed;
    struct err err;
};

static void release(struct upload *upload)
{
    buf_release(&upload->piece.bytes);
    free(upload->name);
    free(upload->model);
    free(upload->path);
    free(upload);
}

static void answer_import(void *context, const struct err *err)
{
    struct upload *upload = context;
    unlink(upload->path);
    if (err)
        deferred_fail(&upload->deferred, err);
    else
        deferred_reply(&upload->deferred, 201, adapter_to_json(adapters_find(upload->name)));
    release(upload);
}

static void store(void *context)
{
    struct upload *upload = context;
    upload->failed = piece_store(&upload->piece, upload->path, &upload->err) < 0;
}

static void acknowledge(void *context)
{
    struct upload *upload = context;
    if (upload->failed) {
        deferred_fail(&upload->deferred, &upload->err);
    } else if (piece_end(&upload->piece) < upload->piece.total) {
        struct json *body = json_new_object();
        json_set_int(body, "received_bytes", piece_end(&upload->piece));
        deferred_reply(&upload->deferred, 200, body);
    } else {
        adapters_import(upload->name, upload->model, upload->path, answer_import, upload);
        return;
    }
    release(upload);
}

static int read_upload(struct http_call *call, struct upload *upload, struct err *err)
{
    upload->name = xstrdup(http_path_parameter(call));
    upload->model = xstrdup(http_query(call, "model"));
    if (str_empty(upload->model))
        return fail_invalid(err, "name the adapter's model, as ?model=NAME");
    if (!fleet_resolve(upload->model, ROLE_COMPLETION, err) ||
        adapters_check_name(upload->name, upload->model, err) < 0)
        return -1;
    upload->path = data_path("run/%s.adapter-upload", upload->name);
    return piece_read(call, ADAPTER_MAX_BYTES, &upload->piece, err);
}

void adapters_receive_piece(struct http_call *call)
{
    struct upload *upload = xcalloc(1, sizeof *upload);
    if (read_upload(call, upload, &upload->err) < 0) {
        http_fail(call, &upload->err);
        release(upload);
        return;
    }
    deferred_begin(&upload->deferred, call);
    run_in_background(store, acknowledge, upload);
}
