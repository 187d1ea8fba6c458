/* The name of the new state's folder says how far a swap has come, and every step may be repeated.
 */
#include "lib/common/data_swap.h"

#include "lib/common/file.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define WORK ".restore"
#define UNPACKING WORK "/unpacking" /* nothing has changed */
#define CLEARING WORK "/clearing"   /* the old state is moving to OLD */
#define PLACING WORK "/placing"     /* the new state is moving in */
#define OLD WORK "/old"
#define SET_ASIDE "before-restore-"
#define SQLITE_MAGIC "SQLite format 3"
#define USER_VERSION_OFFSET 60
#define APPLICATION_ID_OFFSET 68

struct path {
    char text[PATH_MAX];
};

static struct path within(const char *folder, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

/* A number from the header of an SQLite file, or 0 for any other file. */
static uint32_t header_field(const char *path, size_t offset)
{
    char header[100] = "";
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return 0;
    bool is_database = pread(fd, header, sizeof header, 0) == sizeof header &&
                       memcmp(header, SQLITE_MAGIC, sizeof SQLITE_MAGIC) == 0;
    close(fd);
    uint32_t field;
    memcpy(&field, header + offset, sizeof field);
    return is_database ? ntohl(field) : 0;
}

static bool is_backup(const char *path)
{
    return header_field(path, APPLICATION_ID_OFFSET) == BACKUP_APPLICATION_ID;
}

int64_t data_database_version(const char *data_dir)
{
    if (is_folder(within(data_dir, CLEARING).text))
        return 0;
    return header_field(within(data_dir, "kennel.db").text, USER_VERSION_OFFSET);
}

bool data_is_state(const char *data_dir, const char *name)
{
    static const char *const others[] = {".",       "..", "run",           "logs",      "models",
                                         "engines", WORK, "watchdog.lock", "lost+found"};
    return str_index(others, ARRAY_LEN(others), name) < 0 && !str_starts_with(name, SET_ASIDE) &&
           !is_backup(within(data_dir, name).text);
}

static int move_state(const char *from, const char *to, struct err *err)
{
    struct dirent **entries;
    int count = scandir(from, &entries, NULL, NULL), rc = 0;
    if (count < 0)
        return fail_errno(err, "cannot read %s", from);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (rc == 0 && data_is_state(from, name))
            rc = file_rename_durably(within(from, name).text, within(to, name).text, err);
        free(entries[i]);
    }
    free(entries);
    return rc;
}

static int advance(const char *data_dir, const char *from, const char *to, struct err *err)
{
    return file_rename_durably(within(data_dir, from).text, within(data_dir, to).text, err);
}

static int keep_old(const char *data_dir, struct err *err)
{
    struct path old = within(data_dir, OLD);
    if (!is_folder(old.text) || rmdir(old.text) == 0)
        return 0;
    char name[64];
    time_t when = time(NULL);
    do {
        strftime(name, sizeof name, SET_ASIDE "%Y%m%dT%H%M%SZ", gmtime_r(&when, &(struct tm){0}));
        when++;
    } while (file_exists(within(data_dir, name).text));
    return advance(data_dir, OLD, name, err);
}

int data_swap_settle(const char *data_dir, struct err *err)
{
    struct path old = within(data_dir, OLD), placing = within(data_dir, PLACING);
    if (is_folder(within(data_dir, CLEARING).text) &&
        (folder_create(old.text, err) < 0 || move_state(data_dir, old.text, err) < 0 ||
         advance(data_dir, CLEARING, PLACING, err) < 0))
        return fail_within(err, "cannot finish restoring a backup");
    if (is_folder(placing.text) &&
        (move_state(placing.text, data_dir, err) < 0 || keep_old(data_dir, err) < 0))
        return fail_within(err, "cannot finish restoring a backup");
    return file_remove_tree(within(data_dir, WORK).text, err);
}

char *data_swap_begin(const char *data_dir, struct err *err)
{
    struct path folder = within(data_dir, UNPACKING);
    if (data_swap_settle(data_dir, err) < 0 || folder_create(folder.text, err) < 0)
        return NULL;
    return xstrdup(folder.text);
}

int data_swap_commit(const char *data_dir, struct err *err)
{
    if (advance(data_dir, UNPACKING, CLEARING, err) < 0)
        return -1;
    return data_swap_settle(data_dir, err);
}
