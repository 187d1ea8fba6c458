#include "webgui/http/piece.h"

#include "lib/common/file.h"
#include "lib/common/units.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

int64_t piece_end(const struct upload_piece *piece)
{
    return piece->offset + (int64_t)piece->bytes.len;
}

int piece_read(struct http_call *call, int64_t max_total, struct upload_piece *piece,
               struct err *err)
{
    *piece = (struct upload_piece){.bytes = http_take_body(call)};
    if (http_query_int(call, "offset", 0, JSON_INT_MAX, &piece->offset, err) < 0)
        return -1;
    piece->total = piece_end(piece);
    if (http_query_int(call, "total", piece_end(piece), JSON_INT_MAX, &piece->total, err) < 0)
        return -1;
    if (piece->total > max_total)
        return fail_as(err, ERR_TOO_LARGE, "the file is %s, and the limit is %s",
                       format_size(piece->total).text, format_size(max_total).text);
    return piece->bytes.len ? 0
                            : fail_invalid(err, "the body is empty" REMEDY "send the file's bytes");
}

static int write_at_offset(int fd, const struct upload_piece *piece, const char *path,
                           struct err *err)
{
    struct stat about;
    if (fstat(fd, &about) < 0)
        return fail_errno(err, "cannot open %s", path);
    if (about.st_size < piece->offset)
        return fail_as(err, ERR_CONFLICT,
                       "only %" PRId64 " bytes have come" REMEDY "go on from that offset",
                       (int64_t)about.st_size);
    if (ftruncate(fd, piece->offset) < 0 ||
        write_all(fd, piece->bytes.data, piece->bytes.len) < 0 || fsync(fd) < 0)
        return fail_errno(err, "cannot write %s", path);
    return 0;
}

int piece_store(const struct upload_piece *piece, const char *path, struct err *err)
{
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(err, "cannot open %s", path);
    int rc = write_at_offset(fd, piece, path, err);
    close(fd);
    return rc;
}
