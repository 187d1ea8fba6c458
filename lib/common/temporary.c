#include "lib/common/temporary.h"

#include "lib/common/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARK ".kennel-part-"
#define RANDOM_PART "XXXXXX"

static int make_file(char *pattern)
{
    return mkostemp(pattern, O_CLOEXEC);
}

static int make_folder(char *pattern)
{
    return mkdtemp(pattern) ? open(pattern, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
}

/* A sweep may come between its making and its locking. Where locks do not work, no sweep does. */
static bool was_swept(int fd)
{
    struct stat info;
    if (flock(fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK;
    return fstat(fd, &info) == 0 && info.st_nlink == 0;
}

static int make_locked(struct temporary *temporary, const char *destination, int (*make)(char *))
{
    const char *name = path_base_name(destination);
    for (;;) {
        temporary->path =
            xasprintf("%.*s.%.200s" MARK RANDOM_PART, (int)(name - destination), destination, name);
        temporary->fd = make(temporary->path);
        if (temporary->fd < 0)
            return -1;
        if (!was_swept(temporary->fd))
            return 0;
        temporary_release(temporary);
    }
}

int temporary_file(struct temporary *temporary, const char *destination)
{
    return make_locked(temporary, destination, make_file);
}

int temporary_folder(struct temporary *temporary, const char *destination)
{
    return make_locked(temporary, destination, make_folder);
}

void temporary_release(struct temporary *temporary)
{
    if (temporary->fd >= 0) {
        file_remove_tree(temporary->path, &(struct err){0});
        close(temporary->fd);
    }
    free(temporary->path);
    *temporary = (struct temporary){.fd = -1};
}

bool temporary_has_name(const char *name)
{
    size_t len = strlen(name), tail_len = strlen(MARK RANDOM_PART);
    return name[0] == '.' && len > tail_len && str_starts_with(name + len - tail_len, MARK);
}

static void remove_if_abandoned(const char *folder, const char *name)
{
    struct temporary found = {.path = xasprintf("%s/%s", folder, name)};
    found.fd = open(found.path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (found.fd >= 0 && flock(found.fd, LOCK_SH | LOCK_NB) < 0) {
        close(found.fd);
        found.fd = -1;
    }
    temporary_release(&found);
}

void temporaries_sweep_beside(const char *destination)
{
    char *folder = path_folder(destination);
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (temporary_has_name(entry->d_name))
            remove_if_abandoned(folder, entry->d_name);
    if (entries)
        closedir(entries);
    free(folder);
}
