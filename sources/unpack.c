#include "sources/unpack.h"

#include "lib/common/file.h"
#include "lib/common/units.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLOCK_BYTES (64 * KIB)

struct unpacking {
    struct archive *archive;
    const char *target;
    struct unpack_limits limits, used;
    int64_t archive_bytes;
    struct progress_file *report;
};

static int fail_to_read(const struct unpacking *unpacking, struct err *err)
{
    const char *why = archive_error_string(unpacking->archive);
    return fail_invalid(err,
                        "cannot read the archive (%s)" REMEDY
                        "give a whole zip without a password, or a "
                        "tar that is plain or packed by gzip, bzip2, xz or zstd",
                        why ? why : "it is damaged");
}

static int check_size(const struct unpacking *unpacking, int64_t more, struct err *err)
{
    if (more <= unpacking->limits.bytes - unpacking->used.bytes)
        return 0;
    return fail_as(err, ERR_TOO_LARGE, "the archive unpacks to over %s" REMEDY "pack only the code",
                   format_size(unpacking->limits.bytes).text);
}

static bool leaves_its_folder(const char *name)
{
    return *name == '/' || str_eq(name, "..") || str_starts_with(name, "../") ||
           strstr(name, "/../") || str_ends_with(name, "/..");
}

/* Counts what really comes out, since an entry may lie about its size. */
static int copy_data(struct unpacking *unpacking, int fd, const char *name, struct err *err)
{
    char block[BLOCK_BYTES];
    for (ssize_t len; (len = archive_read_data(unpacking->archive, block, sizeof(block))) != 0;) {
        if (len < 0)
            return fail_to_read(unpacking, err);
        if (check_size(unpacking, len, err) < 0)
            return -1;
        if (write_all(fd, block, len) < 0)
            return fail_errno(err, "cannot unpack %s", name);
        unpacking->used.bytes += len;
        double done = (double)archive_filter_bytes(unpacking->archive, -1) /
                      (double)MAX(unpacking->archive_bytes, 1);
        scan_report_progress(unpacking->report, "fetching", MIN(done, 1), name);
    }
    return 0;
}

static int write_file(struct unpacking *unpacking, const char *name, struct err *err)
{
    char *path = xasprintf("%s/%s", unpacking->target, name), *folder = path_folder(path);
    int rc = folder_create(folder, err);
    if (rc == 0) {
        int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
        rc = fd < 0 ? fail_errno(err, "cannot unpack %s", name)
                    : copy_data(unpacking, fd, name, err);
        if (fd >= 0)
            close(fd);
    }
    free(folder);
    free(path);
    return rc;
}

static int unpack_entry(struct unpacking *unpacking, struct archive_entry *entry, struct err *err)
{
    if (++unpacking->used.entries > unpacking->limits.entries)
        return fail_as(err, ERR_TOO_LARGE,
                       "the archive has over %" PRId64 " entries" REMEDY "pack only the code",
                       unpacking->limits.entries);
    const char *name = archive_entry_pathname(entry);
    if (str_empty(name))
        return fail_to_read(unpacking, err);
    if (leaves_its_folder(name))
        return fail_invalid(err,
                            "the archive's entry \"%.200s\" lies outside its folder" REMEDY
                            "pack it again "
                            "with relative paths",
                            name);
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry))
        return 0;
    if (check_size(unpacking, archive_entry_size(entry), err) < 0)
        return -1;
    return write_file(unpacking, name, err);
}

static int unpack_entries(struct unpacking *unpacking, struct err *err)
{
    struct archive_entry *entry;
    for (int status;
         (status = archive_read_next_header(unpacking->archive, &entry)) != ARCHIVE_EOF;) {
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return fail_to_read(unpacking, err);
        if (unpack_entry(unpacking, entry, err) < 0)
            return -1;
    }
    return 0;
}

int unpack_archive(const char *path, const char *target, struct unpack_limits limits,
                   struct progress_file *report, struct err *err)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return fail_as(err, ERR_NOT_FOUND, "there is no archive at %s" REMEDY "upload one", path);
    if (folder_create(target, err) < 0)
        return -1;
    struct archive *archive = archive_read_new();
    archive_read_support_format_zip(archive);
    archive_read_support_format_tar(archive);
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    struct unpacking unpacking = {archive, target, limits, {0}, status.st_size, report};
    int rc = archive_read_open_filename(archive, path, BLOCK_BYTES) == ARCHIVE_OK
                 ? unpack_entries(&unpacking, err)
                 : fail_to_read(&unpacking, err);
    archive_read_free(archive);
    return rc;
}
