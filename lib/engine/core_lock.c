#include "lib/engine/core_lock.h"

#include "lib/common/log.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define LOOK_EVERY_US 200
#define LONGEST_YIELD_US 190000
#define MIN_SHARE_US 10000

struct core_lock core_lock_open(const char *data_dir)
{
    struct core_lock lock = {.fd = -1};
    if (!data_dir)
        return lock;
    char *path = xasprintf("%s/run/cores.lock", data_dir);
    lock.fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock.fd < 0)
        log_warning("cannot open %s (%s), so completions will not go before other workers' chats",
                    path, strerror(errno));
    free(path);
    return lock;
}

void core_lock_close(struct core_lock *lock)
{
    if (lock->fd >= 0)
        close(lock->fd);
    *lock = (struct core_lock){.fd = -1};
}

void core_lock_hold(struct core_lock *lock, bool held)
{
    if (lock->fd < 0 || held == lock->held)
        return;
    struct flock range = {.l_type = held ? F_RDLCK : F_UNLCK};
    if (fcntl(lock->fd, F_OFD_SETLK, &range) == 0)
        lock->held = held;
}

static bool held_by_another(const struct core_lock *lock)
{
    struct flock range = {.l_type = F_WRLCK};
    return fcntl(lock->fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

bool core_lock_should_yield(struct core_lock *lock, int64_t now_us)
{
    if (lock->fd < 0 || lock->held || now_us < lock->next_look_us)
        return false;
    bool wanted = held_by_another(lock);
    if (wanted && !lock->yielding_since_us)
        lock->yielding_since_us = now_us;
    if (wanted && now_us - lock->yielding_since_us < LONGEST_YIELD_US)
        return true;
    lock->yielding_since_us = 0;
    lock->next_look_us = now_us + (wanted ? MIN_SHARE_US : LOOK_EVERY_US);
    return false;
}
