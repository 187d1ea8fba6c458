#include "lib/common/data_reserve.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define RESERVE_BYTES (2 * MIB)
/* For the file's last block, and its folder's next. */
#define MARGIN_BYTES (16 * KIB)

static char path[PATH_MAX];

void data_reserve_use(const char *data_dir)
{
    snprintf(path, sizeof path, "%s/run/.reserve", data_dir);
}

static int64_t held_bytes(void)
{
    struct stat info;
    return stat(path, &info) == 0 ? info.st_size : 0;
}

void data_reserve_fill(void)
{
    int fd = held_bytes() < RESERVE_BYTES ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (fd < 0)
        return;
    struct statvfs disk;
    if (fstatvfs(fd, &disk) == 0 && disk.f_bavail * disk.f_frsize >= 2 * RESERVE_BYTES)
        fallocate(fd, 0, 0, RESERVE_BYTES);
    close(fd);
}

bool data_reserve_draw(size_t bytes)
{
    int64_t held = held_bytes();
    return held > 0 && truncate(path, MAX(held - (int64_t)bytes - MARGIN_BYTES, 0)) == 0;
}
