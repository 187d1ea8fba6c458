#include "models/disk.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "lib/common/file.h"
#include "lib/common/units.h"

/* The database and the logs share the disk, and must still be able to grow. */
#define SPARE_BYTES (16 * MIB)

int disk_check_room(const char *folder, int64_t bytes, struct err *err)
{
    struct statvfs disk;
    /* Some network file systems report no size at all. */
    if (bytes <= 0 || statvfs(folder, &disk) < 0 || disk.f_blocks == 0)
        return 0;
    int64_t free_bytes = (int64_t)(disk.f_bavail * disk.f_frsize);
    if (bytes + SPARE_BYTES <= free_bytes)
        return 0;
    return fail_as(err, ERR_DISK_FULL,
                   "the model needs %s on the disk, and %s has %s free" REMEDY
                   "free %s and retry, or "
                   "choose a smaller model or another data directory",
                   format_size(bytes).text, folder, format_size(free_bytes).text,
                   format_size(bytes + SPARE_BYTES - free_bytes).text);
}

int disk_write(int fd, const char *path, const void *bytes, size_t len, struct err *err)
{
    if (write_all(fd, bytes, len) == 0)
        return 0;
    err_set_errno(err, "cannot write %s", path);
    if (errno == EFBIG)
        err->code = ERR_DISK_FULL;
    return -1;
}

int disk_disown(const char *path, struct err *err)
{
    if (!file_exists(path))
        return 0;
    char *card = xasprintf("%.*scard.json", (int)(path_base_name(path) - path), path);
    int rc = file_remove_tree(card, err);
    free(card);
    return rc;
}

int disk_commit(int fd, const char *from, const char *to, struct err *err)
{
    if (fsync(fd) < 0)
        return fail_errno(err, "cannot write %s", from);
    return disk_disown(to, err) < 0 ? -1 : file_rename_durably(from, to, err);
}

int64_t disk_file_bytes(const char *path)
{
    struct stat info;
    return stat(path, &info) < 0 ? -1 : info.st_size;
}

int64_t disk_modified_ms(const char *path)
{
    struct stat info;
    return stat(path, &info) < 0 ? -1 : info.st_mtim.tv_sec * 1000 + info.st_mtim.tv_nsec / 1000000;
}
