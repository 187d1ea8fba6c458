#include "lib/common/data_lock.h"

#include "lib/common/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define WAIT_FOR_LIVING_MS 500
/* The jobs of a killed watchdog may take a while to give back their memory. */
#define WAIT_FOR_DEAD_MS 15000

static int open_lock(const char *data_dir, int flags)
{
    char *path = xasprintf("%s/watchdog.lock", data_dir);
    int fd = open(path, flags | O_CLOEXEC, 0644);
    free(path);
    return fd;
}

static int recorded_pid(int fd)
{
    char text[16] = {0};
    return pread(fd, text, sizeof text - 1, 0) > 0 ? (int)strtol(text, NULL, 10) : 0;
}

static int wait_for_lock(int fd, const char *data_dir, struct err *err)
{
    for (int64_t began_ms = monotonic_ms();; sleep_ms(10)) {
        if (fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
            return 0;
        if (errno != EAGAIN && errno != EACCES)
            return fail_errno(err, "cannot lock %s/watchdog.lock", data_dir);
        int holder = recorded_pid(fd);
        bool is_dead = holder > 0 && kill(holder, 0) < 0 && errno == ESRCH;
        if (monotonic_ms() - began_ms > (is_dead ? WAIT_FOR_DEAD_MS : WAIT_FOR_LIVING_MS))
            return fail_as(err, ERR_CONFLICT,
                           "Kennel is already running on %s (pid %d)" REMEDY
                           "stop it first, or name "
                           "another data directory with --data",
                           data_dir, holder);
    }
}

int data_lock_take(const char *data_dir, struct err *err)
{
    int fd = open_lock(data_dir, O_RDWR | O_CREAT);
    if (fd < 0)
        return fail_errno(err, "cannot write to the data directory %s as user %d", data_dir,
                          (int)geteuid());
    if (wait_for_lock(fd, data_dir, err) < 0) {
        close(fd);
        return -1;
    }
    dprintf(fd, "%-10d\n", (int)getpid());
    return 0;
}

bool data_lock_is_held(const char *data_dir)
{
    struct flock lock = {.l_type = F_RDLCK};
    int fd = open_lock(data_dir, O_RDONLY);
    if (fd < 0)
        return false;
    bool held = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return held;
}
