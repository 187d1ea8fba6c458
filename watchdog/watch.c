#include "watchdog/watch.h"

#include "lib/common/file.h"
#include "watchdog/journal.h"
#include "watchdog/poller.h"

#include <errno.h>
#include <limits.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_LINKS 40
#define FOLDER_GONE (IN_DELETE_SELF | IN_MOVE_SELF | IN_IGNORED | IN_UNMOUNT)
#define EVENTS                                                                                     \
    (IN_CREATE | IN_CLOSE_WRITE | IN_ATTRIB | IN_MOVE | IN_DELETE | IN_DELETE_SELF | IN_MOVE_SELF)

/* One name in one folder, or with no name the whole folder. */
struct interest {
    int descriptor;
    char *folder, *name;
};

static struct source inotify = {.fd = -1};
static struct watch *active;

/* A file that was only just created is read when its writer closes it. */
static bool is_being_written(const struct interest *interest, const struct inotify_event *event)
{
    if (event->mask != IN_CREATE && event->mask != IN_ATTRIB)
        return false;
    char *path = xasprintf("%s/%s", interest->folder, event->name);
    struct stat info;
    bool empty = lstat(path, &info) == 0 && S_ISREG(info.st_mode) && info.st_size == 0;
    free(path);
    return empty && !interest->name;
}

static void deliver(struct watch *watch, const struct inotify_event *event)
{
    for (size_t i = 0; i < watch->n_interests; i++) {
        const struct interest *interest = &watch->interests[i];
        if (interest->descriptor != event->wd)
            continue;
        if (event->mask & FOLDER_GONE || (event->len && str_eq(interest->name, event->name)))
            watch->on_change(watch, NULL);
        else if (event->len && !interest->name && !is_being_written(interest, event))
            watch->on_change(watch, event->name);
    }
}

static void read_events(struct source *source)
{
    _Alignas(struct inotify_event) char bytes[32768];
    ssize_t got = read(source->fd, bytes, sizeof bytes);
    for (ssize_t at = 0; at < got;) {
        const struct inotify_event *event = (const struct inotify_event *)(bytes + at);
        at += (ssize_t)(sizeof *event + event->len);
        if (event->mask & IN_Q_OVERFLOW)
            journal_note("too many files changed at once; reading every job file again");
        for (struct watch *watch = active; watch; watch = watch->next_active) {
            if (event->mask & IN_Q_OVERFLOW)
                watch->on_change(watch, NULL);
            else
                deliver(watch, event);
        }
    }
}

int watch_start(struct err *err)
{
    inotify = (struct source){inotify_init1(IN_NONBLOCK | IN_CLOEXEC), read_events};
    if (inotify.fd < 0 || poller_add(&inotify) < 0)
        return fail_errno(err, "cannot watch files (raise fs.inotify.max_user_instances)");
    return 0;
}

static void listen_at(struct watch *watch, const char *folder, const char *name)
{
    folder = *folder ? folder : "/";
    int descriptor = inotify_add_watch(inotify.fd, folder, EVENTS | IN_ONLYDIR);
    if (descriptor >= 0)
        *ARRAY_PUSH(watch->interests, watch->n_interests) =
            (struct interest){descriptor, xstrdup(folder), xstrdup(name)};
    else if (errno != ENOENT && errno != ENOTDIR)
        journal_problem("changes in %s will go unseen: %s", folder,
                        errno == ENOSPC ? "raise fs.inotify.max_user_watches" : strerror(errno));
}

/* Walks `path` from the folder `reached`, which it moves along. False if it ends at no folder. */
static bool walk(struct watch *watch, struct buf *reached, const char *path, int *links_left)
{
    if (path[0] == '/')
        buf_truncate(reached, 0);
    bool is_open = true;
    while (is_open && *(path += strspn(path, "/"))) {
        char *name = xstrndup(path, strcspn(path, "/"));
        char *next = xasprintf("%s/%s", buf_str(reached), name), target[PATH_MAX] = {0};
        path += strlen(name);
        struct stat info;
        /* Listening comes before the look that counts, so that nothing appears in between. */
        if (lstat(next, &info) < 0 || !S_ISDIR(info.st_mode))
            listen_at(watch, buf_str(reached), name);
        if (readlink(next, target, sizeof target - 1) > 0) {
            is_open = (*links_left)-- > 0 && walk(watch, reached, target, links_left);
        } else {
            is_open = is_folder(next);
            buf_printf(reached, "/%s", name);
        }
        free(next);
        free(name);
    }
    return is_open;
}

static bool is_in_use(int descriptor)
{
    for (const struct watch *watch = active; watch; watch = watch->next_active)
        for (size_t i = 0; i < watch->n_interests; i++)
            if (watch->interests[i].descriptor == descriptor)
                return true;
    return false;
}

/* Takes the watch off the active list, and returns what it was listening to. */
static struct watch detach(struct watch *watch)
{
    struct watch old = *watch;
    for (struct watch **link = &active; old.n_interests && *link; link = &(*link)->next_active) {
        if (*link == watch) {
            *link = watch->next_active;
            break;
        }
    }
    *watch = (struct watch){.on_change = old.on_change};
    return old;
}

static void release(struct watch old)
{
    for (size_t i = 0; i < old.n_interests; i++) {
        if (!is_in_use(old.interests[i].descriptor))
            inotify_rm_watch(inotify.fd, old.interests[i].descriptor);
        free(old.interests[i].folder);
        free(old.interests[i].name);
    }
    free(old.interests);
}

static void follow(struct watch *watch, const char *path, bool with_entries)
{
    struct watch old = detach(watch);
    struct buf reached = {0};
    int links_left = MOST_LINKS;
    if (walk(watch, &reached, path, &links_left)) {
        /* Where a file is expected and a folder stands, only its going matters. */
        listen_at(watch, buf_str(&reached), with_entries ? NULL : "");
    }
    if (watch->n_interests) {
        watch->next_active = active;
        active = watch;
    }
    buf_release(&reached);
    release(old);
}

void watch_file(struct watch *watch, const char *path)
{
    follow(watch, path, false);
}

void watch_folder(struct watch *watch, const char *path)
{
    follow(watch, path, true);
}

void watch_cancel(struct watch *watch)
{
    release(detach(watch));
}
