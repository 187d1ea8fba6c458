/* kennel backup: the data directory's state as one file, whether or not a server runs. */
#include "cli/backup_file.h"
#include "cli/command.h"
#include "lib/common/data_swap.h"
#include "lib/common/file.h"
#include "lib/common/temporary.h"
#include "lib/common/units.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct backup {
    const char *data_dir;
    struct backup_file file;
    struct temporary work; /* a folder beside the destination, which holds these two */
    char *partial, *spare; /* the backup so far, and a database's copy */
    int partial_fd;
    char *buffer;
    int64_t n_files, n_bytes;
};

static int add_contents(struct backup *backup, struct backup_part part, int fd, struct err *err)
{
    part.bytes = backup->buffer;
    for (;; part.offset += (int64_t)part.len) {
        ssize_t len = read(fd, backup->buffer, BACKUP_PART_BYTES);
        if (len < 0)
            return fail_errno(err, "cannot read %s", part.path);
        if (len == 0 && part.offset > 0)
            return 0;
        part.len = (size_t)len;
        backup->n_bytes += len;
        if (backup_file_add(&backup->file, &part, err) < 0)
            return -1;
        file_write_behind(backup->partial_fd, backup->n_bytes, part.len);
        if (len == 0)
            return 0;
    }
}

/* What came from a team's repository is only bytes, whatever it is called or looks like. */
static bool is_fetched(const char *name)
{
    const char *within =
        str_starts_with(name, "sources/") ? strchr(name + strlen("sources/"), '/') : NULL;
    return within && (str_starts_with(within, "/files/") || str_eq(within, "/upload"));
}

static bool is_database(int fd)
{
    static const char magic[] = "SQLite format 3";
    char head[sizeof magic];
    return pread(fd, head, sizeof head, 0) == sizeof head && memcmp(head, magic, sizeof head) == 0;
}

/* Kennel replaces sources' indexes and all that is no database by rename, so an open one is whole.
 * One may go while we look. */
static int add_file(struct backup *backup, struct backup_part part, const char *path,
                    struct err *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return 0;
    if (fd >= 0 && !str_starts_with(part.path, "sources/") && is_database(fd)) {
        close(fd);
        if (database_copy(path, backup->spare, err) < 0)
            return -1;
        fd = open(backup->spare, O_RDONLY | O_CLOEXEC);
        unlink(backup->spare);
    }
    if (fd < 0)
        return fail_errno(err, "cannot read %s as user %d", path, (int)geteuid());
    int rc = add_contents(backup, part, fd, err);
    backup->n_files++;
    close(fd);
    return rc;
}

/* A database's side files are in its copy, and the rest is unfinished or derived again. */
static bool is_redundant(const char *name, const struct stat *info)
{
    if (is_fetched(name))
        return false;
    if (temporary_has_name(path_base_name(name)) ||
        (str_starts_with(name, "sources/") && strchr(name + strlen("sources/"), '/') &&
         str_ends_with(name, ".partial")))
        return true;
    return S_ISREG(info->st_mode) &&
           (str_ends_with(name, "-wal") || str_ends_with(name, "-shm") ||
            str_ends_with(name, "-journal") || str_starts_with(name, "kennel.db.v") ||
            str_starts_with(name, "jobs.d/kennel-"));
}

static int add_folder(struct backup *backup, const char *folder, struct err *err);

/* Links are followed where an operator makes them, and not in what came from a repository. */
static int add_entry(struct backup *backup, const char *name, const char *path, struct err *err)
{
    struct stat info;
    bool is_top = !strchr(name, '/');
    bool follow = is_top || (str_starts_with(name, "jobs.d/") && str_ends_with(name, ".cfg"));
    if ((follow ? stat(path, &info) : lstat(path, &info)) < 0)
        return errno == ENOENT ? 0 : fail_errno(err, "cannot read %s", path);
    if (is_redundant(name, &info) || (is_top && !data_is_state(backup->data_dir, name)))
        return 0;
    struct backup_part part = {.path = name, .mode = (int)info.st_mode};
    if (S_ISREG(info.st_mode))
        return add_file(backup, part, path, err);
    if (S_ISDIR(info.st_mode))
        return backup_file_add(&backup->file, &part, err) < 0 ? -1 : add_folder(backup, name, err);
    fprintf(stderr, "Left out %s, which is neither a file nor a folder.\n", path);
    return 0;
}

static int add_child(struct backup *backup, const char *folder, const char *child, struct err *err)
{
    char *name = xasprintf("%s%s%s", folder, *folder ? "/" : "", child);
    char *path = xasprintf("%s/%s", backup->data_dir, name);
    int rc = add_entry(backup, name, path, err);
    free(path);
    free(name);
    return rc;
}

/* The database is copied before the files, so that those which it names are there. */
static int add_folder(struct backup *backup, const char *folder, struct err *err)
{
    struct dirent **entries = NULL;
    char *path = xasprintf("%s/%s", backup->data_dir, folder);
    int rc = *folder ? 0 : add_child(backup, "", "kennel.db", err);
    int count = scandir(path, &entries, NULL, alphasort);
    if (count < 0 && errno != ENOENT)
        rc = fail_errno(err, "cannot read %s as user %d", path, (int)geteuid());
    for (int i = 0; i < count; i++) {
        const char *child = entries[i]->d_name;
        bool is_done = !*folder && str_eq(child, "kennel.db");
        if (rc == 0 && !is_done && !str_eq(child, ".") && !str_eq(child, ".."))
            rc = add_child(backup, folder, child, err);
        free(entries[i]);
    }
    free(entries);
    free(path);
    return rc;
}

static int write_backup(struct backup *backup, const char *destination, struct err *err)
{
    backup->partial = xasprintf("%s/partial", backup->work.path);
    backup->spare = xasprintf("%s/database", backup->work.path);
    backup->partial_fd = open(backup->partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (backup->partial_fd < 0)
        return fail_errno(err, "no backup was written to %s", destination);
    if (backup_file_create(&backup->file, backup->partial, err) < 0 ||
        add_folder(backup, "", err) < 0 || backup_file_finish(&backup->file, err) < 0)
        return fail_within(err, "no backup was written to %s", destination);
    if (file_rename_durably(backup->partial, destination, err) == 0)
        return 0;
    /* It may be there without being safely on disk, and would be in the next attempt's way. */
    if (!file_exists(backup->partial))
        unlink(destination);
    return fail_within(err, "no backup was written");
}

static int check_places(const char *data_dir, const char *destination, struct err *err)
{
    char *database = xasprintf("%s/kennel.db", data_dir);
    int rc = 0;
    if (access(database, R_OK) < 0)
        rc = fail_errno(err, "name a server's data directory with --data; user %d cannot read %s",
                        (int)geteuid(), database);
    else if (file_exists(destination))
        rc = fail(err, "%s exists already" REMEDY "name a new file", destination);
    free(database);
    return rc;
}

static int back_up(const struct invocation *call, struct err *err)
{
    const char *destination = call->operands[0];
    if (check_places(call->data_dir, destination, err) < 0)
        return -1;
    struct backup backup = {
        .data_dir = call->data_dir, .partial_fd = -1, .buffer = xmalloc(BACKUP_PART_BYTES)};
    temporaries_sweep_beside(destination);
    int rc = temporary_folder(&backup.work, destination) == 0
                 ? write_backup(&backup, destination, err)
                 : fail_errno(err, "cannot write %s as user %d", destination, (int)geteuid());
    if (rc == 0)
        printf("Saved %lld files (%s) to %s. It holds the server's secrets.\n"
               "Left out: models, which are downloaded again, and logs.\n",
               (long long)backup.n_files, format_size(backup.n_bytes).text, destination);
    backup_file_close(&backup.file);
    if (backup.partial_fd >= 0)
        close(backup.partial_fd);
    temporary_release(&backup.work);
    free(backup.spare);
    free(backup.partial);
    free(backup.buffer);
    return rc;
}

const struct command backup_command = {
    .name = "backup",
    ONE_OPERAND("FILE"),
    .summary = "Save everything but models and logs to a new file",
    .run = back_up,
};
