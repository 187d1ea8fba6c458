/* An archive, in pieces. It replaces the one before only when its last byte has come. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/common/file.h"
#include "lib/common/units.h"
#include "lib/corpus/source.h"
#include "webgui/core/config.h"
#include "webgui/fleet/deferred.h"
#include "webgui/tuning/source_api.h"
#include "webgui/tuning/tuning.h"

#define MAX_UPLOAD_BYTES (4 * GIB)

struct piece {
    struct deferred deferred;
    struct source *source; /* not freed while it is `receiving` */
    char *partial_path, *path;
    struct buf bytes;
    int64_t offset, total;
    int rc;
    struct err err;
};

static int64_t end_of(const struct piece *piece)
{
    return piece->offset + (int64_t)piece->bytes.len;
}

/* A piece may be sent again, as after a lost reply, but none may be skipped. */
static int write_at_offset(int fd, const struct piece *piece, struct err *err)
{
    struct stat about;
    if (fd < 0 || fstat(fd, &about) < 0)
        return fail_errno(err, "cannot open %s", piece->partial_path);
    if (about.st_size < piece->offset)
        return fail_as(err, ERR_CONFLICT,
                       "only %" PRId64 " bytes have come; go on from that offset",
                       (int64_t)about.st_size);
    if (ftruncate(fd, piece->offset) < 0 ||
        write_all(fd, piece->bytes.data, piece->bytes.len) < 0 || fsync(fd) < 0)
        return fail_errno(err, "cannot write %s", piece->partial_path);
    return 0;
}

static void store_piece(void *context)
{
    struct piece *piece = context;
    int fd = open(piece->partial_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    piece->rc = write_at_offset(fd, piece, &piece->err);
    if (fd >= 0)
        close(fd);
    if (piece->rc == 0 && end_of(piece) == piece->total)
        piece->rc = file_rename_durably(piece->partial_path, piece->path, &piece->err);
}

static void release(struct piece *piece)
{
    buf_release(&piece->bytes);
    free(piece->partial_path);
    free(piece->path);
    free(piece);
}

static void acknowledge(void *context)
{
    struct piece *piece = context;
    piece->source->receiving = false;
    tuning_step_soon();
    if (piece->rc < 0) {
        deferred_fail(&piece->deferred, &piece->err);
    } else {
        if (end_of(piece) == piece->total)
            source_ask(piece->source, WISH_FETCH);
        struct receipt receipt = {piece->deferred.call, 200, json_new_object()};
        json_set_int(receipt.body, "received_bytes", end_of(piece));
        source_save(piece->source, receipt);
    }
    release(piece);
}

static int read_piece(struct http_call *call, struct piece *piece, struct err *err)
{
    const struct source *source = piece->source;
    if (!source_is_upload(source))
        return fail_as(err, ERR_CONFLICT, "%s has a location, so it takes no upload", source->name);
    if (source->receiving)
        return fail_as(err, ERR_CONFLICT, "send the pieces of an upload one at a time");
    piece->bytes = http_take_body(call);
    if (http_query_int(call, "offset", 0, JSON_INT_MAX, &piece->offset, err) < 0)
        return -1;
    piece->total = end_of(piece);
    if (http_query_int(call, "total", end_of(piece), JSON_INT_MAX, &piece->total, err) < 0)
        return -1;
    if (piece->total > MAX_UPLOAD_BYTES)
        return fail_as(err, ERR_TOO_LARGE,
                       "the archive is %s, and the limit is %s; add it as a folder or a git URL",
                       format_size(piece->total).text, format_size(MAX_UPLOAD_BYTES).text);
    return piece->bytes.len ? 0 : fail_invalid(err, "the body is empty; send the archive's bytes");
}

void api_upload_source(struct http_call *call)
{
    struct source *source = api_source(call);
    if (!source)
        return;
    struct piece *piece = xcalloc(1, sizeof *piece);
    piece->source = source;
    if (read_piece(call, piece, &piece->err) < 0) {
        http_fail(call, &piece->err);
        release(piece);
        return;
    }
    source->receiving = true;
    piece->partial_path = source_path(config.data_dir, source->name, SOURCE_UPLOAD ".partial");
    piece->path = source_path(config.data_dir, source->name, SOURCE_UPLOAD);
    deferred_begin(&piece->deferred, call);
    run_in_background(store_piece, acknowledge, piece);
}
