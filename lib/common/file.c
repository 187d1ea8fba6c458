#include "lib/common/file.h"

#include "lib/common/data_reserve.h"
#include "lib/common/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define WRITE_BEHIND_BYTES (4 * MIB)

static int read_to_end(int fd, const char *path, size_t max_bytes, struct buf *out, struct err *err)
{
    char chunk[16384];
    for (size_t total = 0;;) {
        ssize_t got = read(fd, chunk, sizeof chunk);
        if (got == 0)
            return 0;
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return fail_errno(err, "cannot read %s", path);
        total += (size_t)got;
        if (total > max_bytes)
            return fail_as(err, ERR_TOO_LARGE, "%s is over the limit of %zu bytes", path,
                           max_bytes);
        buf_add(out, chunk, (size_t)got);
    }
}

int file_read(const char *path, size_t max_bytes, struct buf *out, struct err *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        err_set_errno(err, "cannot open %s", path);
        err->code = errno == ENOENT ? ERR_NOT_FOUND : err->code;
        return -1;
    }
    int rc = read_to_end(fd, path, max_bytes, out, err);
    close(fd);
    return rc;
}

int write_all(int fd, const void *bytes, size_t len)
{
    for (size_t done = 0; done < len;) {
        ssize_t wrote = write(fd, (const char *)bytes + done, len - done);
        if (wrote < 0 && errno != EINTR)
            return -1;
        done += (size_t)MAX(wrote, 0);
    }
    return 0;
}

void file_write_behind(int fd, int64_t total, size_t len)
{
    if (total % WRITE_BEHIND_BYTES < (int64_t)len)
        sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

static int sync_folder_of(const char *path, struct err *err)
{
    char *folder = path_folder(path);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int rc = fd < 0 || fsync(fd) < 0 ? fail_errno(err, "cannot sync %s", folder) : 0;
    if (fd >= 0)
        close(fd);
    free(folder);
    return rc;
}

int file_rename_durably(const char *from, const char *to, struct err *err)
{
    return rename(from, to) < 0 ? fail_errno(err, "cannot write %s", to) : sync_folder_of(to, err);
}

/* Where a file system cannot exchange two names, `to` is missing for a moment. */
static int replace_in_two_steps(const char *from, const char *to, struct err *err)
{
    struct temporary old;
    int rc = temporary_folder(&old, to) < 0 || (rename(to, old.path) < 0 && errno != ENOENT)
                 ? fail_errno(err, "cannot replace %s", to)
                 : file_rename_durably(from, to, err);
    if (rc < 0 && !file_exists(to))
        rename(old.path, to);
    temporary_release(&old);
    return rc;
}

int folder_replace(const char *from, const char *to, struct err *err)
{
    temporaries_sweep_beside(to);
    if (!file_exists(to))
        return file_rename_durably(from, to, err);
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_EXCHANGE) < 0)
        return replace_in_two_steps(from, to, err);
    return sync_folder_of(to, err) < 0 ? -1 : file_remove_tree(from, err);
}

static int fill_and_rename(int fd, const char *temporary, const char *path, const void *bytes,
                           size_t len, int flags, struct err *err)
{
    if (fchmod(fd, flags & PUBLISH_SECRET ? 0600 : 0644) < 0 || write_all(fd, bytes, len) < 0)
        return fail_errno(err, "cannot write %s", path);
    if (flags & PUBLISH_VOLATILE)
        return rename(temporary, path) < 0 ? fail_errno(err, "cannot write %s", path) : 0;
    if (fsync(fd) < 0)
        return fail_errno(err, "cannot write %s", path);
    return file_rename_durably(temporary, path, err);
}

static int try_to_publish(const char *path, const void *bytes, size_t len, int flags,
                          struct err *err)
{
    struct temporary file;
    int rc = temporary_file(&file, path) < 0
                 ? fail_errno(err, "cannot write %s as user %d", path, (int)geteuid())
                 : fill_and_rename(file.fd, file.path, path, bytes, len, flags, err);
    temporary_release(&file);
    return rc;
}

int file_publish(const char *path, const void *bytes, size_t len, int flags, struct err *err)
{
    bool is_volatile = flags & PUBLISH_VOLATILE;
    if (!is_volatile)
        temporaries_sweep_beside(path);
    int rc = try_to_publish(path, bytes, len, flags, err);
    if (rc < 0 && is_volatile && err->code == ERR_DISK_FULL && data_reserve_draw(len))
        rc = try_to_publish(path, bytes, len, flags, err);
    return rc;
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

int folder_create(const char *path, struct err *err)
{
    if (is_folder(path))
        return 0;
    char *parent = path_folder(path);
    int rc = str_eq(parent, path) ? 0 : folder_create(parent, err);
    free(parent);
    if (rc == 0 && mkdir(path, 0755) < 0 && !(errno == EEXIST && is_folder(path)))
        rc = fail_errno(err, "cannot create the folder %s as user %d", path, (int)geteuid());
    return rc;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)type, (void)place;
    return remove(path) < 0 && errno != ENOENT ? -1 : 0;
}

int file_remove_tree(const char *path, struct err *err)
{
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot remove %s", path);
    return 0;
}

const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? xstrndup(path, (size_t)MAX(slash - path, 1)) : xstrndup(".", 1);
}

char *path_absolute(const char *path)
{
    char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    char *absolute = here ? xasprintf("%s/%s", here, path) : xasprintf("%s", path);
    free(here);
    return absolute;
}
