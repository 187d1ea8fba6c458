/* kennel restore: unpacks and checks the whole of a backup, and only then swaps it in. */
#include "cli/backup_file.h"
#include "cli/backup_revocations.h"
#include "cli/command.h"
#include "cli/data_version.h"
#include "lib/common/data_lock.h"
#include "lib/common/data_swap.h"
#include "lib/common/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static int write_part(int folder, const struct backup_part *part, struct err *err)
{
    mode_t mode = (mode_t)part->mode & 0777;
    if (S_ISDIR(part->mode))
        return mkdirat(folder, part->path, mode | S_IRWXU) < 0
                   ? fail_errno(err, "cannot create %s", part->path)
                   : 0;
    int flags = O_WRONLY | O_APPEND | O_CLOEXEC | (part->offset ? 0 : O_CREAT | O_EXCL);
    int fd = openat(folder, part->path, flags, mode | S_IWUSR);
    bool written = fd >= 0 && write_all(fd, part->bytes, part->len) == 0;
    int rc = written ? 0 : fail_errno(err, "cannot write %s", part->path);
    if (fd >= 0)
        close(fd);
    return rc;
}

static int check_database(const char *staging, struct err *err)
{
    char *path = xasprintf("%s/kennel.db", staging);
    int64_t version = database_version(path, err), latest = data_version_latest();
    free(path);
    if (version > latest)
        return fail(err,
                    "a newer Kennel wrote its database (format %lld, and this one reads up to "
                    "%lld)" REMEDY "restore it with that version",
                    (long long)version, (long long)latest);
    return version < 0 ? fail_within(err, "its kennel.db") : 0;
}

static int unpack(struct backup_file *file, const char *data_dir, const char *staging,
                  struct buf *kept, struct err *err)
{
    int folder = open(staging, O_RDONLY | O_DIRECTORY | O_CLOEXEC), rc;
    if (folder < 0)
        return fail_errno(err, "cannot open %s", staging);
    struct backup_part part;
    while ((rc = backup_file_next(file, &part, err)) > 0 &&
           (rc = write_part(folder, &part, err)) == 0)
        continue;
    if (rc == 0)
        rc = check_database(staging, err);
    if (rc == 0)
        rc = backup_keep_revocations(data_dir, staging, kept, err);
    if (rc == 0 && syncfs(folder) < 0)
        rc = fail_errno(err, "cannot write to %s", staging);
    close(folder);
    return rc;
}

/* A mistyped --data must not have its files moved aside. */
static bool holds_foreign_files(const char *data_dir)
{
    DIR *folder = opendir(data_dir);
    if (!folder)
        return false;
    bool is_kennels = faccessat(dirfd(folder), "watchdog.lock", F_OK, 0) == 0 ||
                      faccessat(dirfd(folder), "kennel.db", F_OK, 0) == 0;
    bool found = false;
    for (struct dirent *entry; !is_kennels && !found && (entry = readdir(folder));)
        found = data_is_state(data_dir, entry->d_name);
    closedir(folder);
    return found;
}

static int take_data_dir(const char *data_dir, struct err *err)
{
    struct stat info;
    bool exists = stat(data_dir, &info) == 0;
    if (exists && geteuid() == 0 && info.st_uid != 0)
        return fail(err,
                    "%s belongs to user %d, who could not use root's files" REMEDY
                    "restore as that user",
                    data_dir, (int)info.st_uid);
    if (holds_foreign_files(data_dir))
        return fail(err, "%s is neither empty nor Kennel's" REMEDY "name another with --data",
                    data_dir);
    if (folder_create(data_dir, err) < 0)
        return -1;
    if (!exists)
        chmod(data_dir, 0700);
    return data_lock_take(data_dir, err);
}

static int stage(const char *path, const char *data_dir, struct buf *kept, struct err *err)
{
    struct backup_file file = {0};
    char *staging = NULL;
    if (backup_file_open(&file, path, err) == 0 && take_data_dir(data_dir, err) == 0)
        staging = data_swap_begin(data_dir, err);
    int rc = staging ? unpack(&file, data_dir, staging, kept, err) : -1;
    if (staging && rc < 0)
        data_swap_settle(data_dir, &(struct err){0});
    backup_file_close(&file);
    free(staging);
    return rc;
}

static int restore(const struct invocation *call, struct err *err)
{
    const char *path = call->operands[0];
    struct buf kept = {0};
    int rc = stage(path, call->data_dir, &kept, err) < 0
                 ? fail_within(err, "nothing was restored from %s", path)
                 : data_swap_commit(call->data_dir, err);
    if (rc == 0)
        printf("Restored %s. Whatever it replaced is in before-restore-* there.\n%s"
               "Models that are not on disk are downloaded when the server starts.\n",
               call->data_dir, buf_str(&kept));
    buf_release(&kept);
    return rc;
}

const struct command restore_command = {
    .name = "restore",
    ONE_OPERAND("FILE"),
    .summary = "Put a backup into a data directory that is not in use",
    .run = restore,
};
