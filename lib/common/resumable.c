#include "lib/common/resumable.h"

#include "lib/common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIECE_BYTES (4 * MIB)

static void close_file(struct resumable *file)
{
    if (file->stage != RESUMABLE_NEW && file->stage != RESUMABLE_WHOLE)
        close(file->fd);
    file->stage = RESUMABLE_NEW;
}

static void start_hash(struct resumable *file)
{
    file->have = 0;
    file->hash->start(file->state);
}

static void add_to_hash(struct resumable *file, const void *bytes, size_t len)
{
    file->hash->add(file->state, bytes, len);
    file->have += (int64_t)len;
}

static int open_partial(struct resumable *file, struct err *err)
{
    close_file(file);
    file->fd =
        open(file->partial_path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, file->mode);
    if (file->fd < 0)
        return fail_errno(err, "cannot create %s", file->partial_path);
    file->stage = RESUMABLE_READING;
    if (lseek(file->fd, 0, SEEK_END) > file->size)
        return resumable_restart(file, err);
    start_hash(file);
    return 0;
}

static int begin(struct resumable *file, struct err *err)
{
    struct stat info;
    if (stat(file->path, &info) < 0 || info.st_size != file->size ||
        (file->fd = open(file->path, O_RDONLY | O_CLOEXEC)) < 0)
        return open_partial(file, err);
    file->stage = RESUMABLE_CHECKING;
    start_hash(file);
    return 0;
}

static void make_whole(struct resumable *file)
{
    close_file(file);
    file->stage = RESUMABLE_WHOLE;
    unlink(file->partial_path);
}

int resumable_read_back(struct resumable *file, struct err *err)
{
    if (file->stage == RESUMABLE_NEW)
        return begin(file, err);
    char *piece = xmalloc(PIECE_BYTES);
    ssize_t len = pread(file->fd, piece, PIECE_BYTES, file->have);
    if (len > 0)
        add_to_hash(file, piece, (size_t)len);
    free(piece);
    if (len > 0)
        return 0;
    if (file->stage == RESUMABLE_READING) {
        file->stage = RESUMABLE_GROWING;
        return len < 0 ? fail_errno(err, "cannot read %s", file->partial_path) : 0;
    }
    if (file->have != file->size || !resumable_matches(file))
        return open_partial(file, err);
    make_whole(file);
    return 0;
}

static int fail_to_write(const struct resumable *file, struct err *err)
{
    err_set_errno(err, "cannot write %s", file->partial_path);
    if (errno == EFBIG)
        err->code = ERR_DISK_FULL;
    return -1;
}

int resumable_append(struct resumable *file, const void *bytes, size_t len, struct err *err)
{
    if ((int64_t)len > file->size - file->have)
        return fail_as(err, ERR_TOO_LARGE, "%s is longer than was listed",
                       path_base_name(file->path));
    if (write_all(file->fd, bytes, len) < 0)
        return fail_to_write(file, err);
    add_to_hash(file, bytes, len);
    file_write_behind(file->fd, file->have, len);
    return 0;
}

int resumable_restart(struct resumable *file, struct err *err)
{
    start_hash(file);
    return ftruncate(file->fd, 0) < 0 ? fail_to_write(file, err) : 0;
}

bool resumable_matches(struct resumable *file)
{
    return file->hash->matches(file->state);
}

int resumable_commit(struct resumable *file, struct err *err)
{
    if (fsync(file->fd) < 0)
        return fail_to_write(file, err);
    if (file_rename_durably(file->partial_path, file->path, err) < 0)
        return -1;
    make_whole(file);
    return 0;
}

void resumable_release(struct resumable *file)
{
    close_file(file);
    free(file->partial_path);
    free(file->path);
    *file = (struct resumable){0};
}
