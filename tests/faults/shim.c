/* Preloaded into Kennel's programs, this counts each step that changes the disk under FAULT_ROOT or
 * starts a process, and spoils the one that the file FAULT_CONTROL names. All processes share the
 * count, and append their steps to FAULT_CONTROL.trace. tests/faults/injector.js drives it. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum mode { OFF, COUNT, FAIL_ONCE, FAIL_FROM, DIE };
enum fate { PASSES, FAILS, DIES };

static struct control {
    atomic_int mode, step, count;
} * control;
static const char *root;
static char trace_path[PATH_MAX];

/* Sanitizers call some of these before any constructor has run. */
#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

__attribute__((constructor)) static void attach(void)
{
    const char *path = getenv("FAULT_CONTROL");
    root = getenv("FAULT_ROOT");
    int fd = path && root ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    snprintf(trace_path, sizeof trace_path, "%s.trace", path);
    void *map = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    control = map == MAP_FAILED ? NULL : map;
    close(fd);
}

static void trace(int step, const char *call, const char *path)
{
    char line[PATH_MAX + 128];
    int len = snprintf(line, sizeof line, "%d\t%.60s\t%s\t%s\n", step,
                       program_invocation_short_name, call, path);
    long fd = syscall(SYS_openat, AT_FDCWD, trace_path, O_WRONLY | O_APPEND | O_CLOEXEC);
    syscall(SYS_write, fd, line, len);
    syscall(SYS_close, fd);
}

static enum fate take_step(const char *call, const char *path)
{
    int mode = control ? control->mode : OFF;
    if (mode == OFF)
        return PASSES;
    int step = ++control->count;
    trace(step, call, path);
    if (mode == COUNT || step < control->step || (step > control->step && mode != FAIL_FROM))
        return PASSES;
    return mode == DIE ? DIES : FAILS;
}

static enum fate fate_of_path(const char *call, const char *path)
{
    size_t len = control ? strlen(root) : 0;
    if (!len || strncmp(path, root, len) != 0 || (path[len] && path[len] != '/'))
        return PASSES;
    return take_step(call, path[len] ? path + len + 1 : ".");
}

/* `name` is under the folder `fd`, or NULL for the descriptor's own file. */
static enum fate fate_at(const char *call, int fd, const char *name)
{
    if (!control || control->mode == OFF)
        return PASSES;
    if (name && name[0] == '/')
        return fate_of_path(call, name);
    char link[32] = "/proc/self/cwd", path[PATH_MAX];
    if (fd != AT_FDCWD)
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t len = readlink(link, path, sizeof path - 1);
    if (len < 0)
        return PASSES;
    snprintf(path + len, sizeof path - (size_t)len, "%s%s", name ? "/" : "", name ? name : "");
    return fate_of_path(call, path);
}

static bool is_spoiled(enum fate fate, int error)
{
    if (fate == DIES)
        kill(getpid(), SIGKILL);
    if (fate != PASSES)
        errno = error;
    return fate != PASSES;
}

/* The C library's headers name these parameters with reserved words. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */
#define SPOIL(type, name, parameters, arguments, fate, error)                                      \
    type name parameters                                                                           \
    {                                                                                              \
        return is_spoiled(fate, error) ? -1 : REAL(name) arguments;                                \
    }

/* clang-format off */
SPOIL(int, fsync, (int fd), (fd), fate_at("fsync", fd, NULL), EIO)
SPOIL(int, fdatasync, (int fd), (fd), fate_at("fsync", fd, NULL), EIO)
SPOIL(int, syncfs, (int fd), (fd), fate_at("syncfs", fd, NULL), EIO)
SPOIL(int, ftruncate, (int fd, off_t len), (fd, len), fate_at("truncate", fd, NULL), EIO)
SPOIL(int, ftruncate64, (int fd, off64_t len), (fd, len), fate_at("truncate", fd, NULL), EIO)
SPOIL(int, fallocate, (int fd, int mode, off_t at, off_t len), (fd, mode, at, len),
      fate_at("allocate", fd, NULL), ENOSPC)
SPOIL(ssize_t, sendfile, (int out, int in, off_t *at, size_t len), (out, in, at, len),
      fate_at("write", out, NULL), ENOSPC)
SPOIL(int, rename, (const char *from, const char *to), (from, to),
      fate_at("rename", AT_FDCWD, to), ENOSPC)
SPOIL(int, renameat2, (int at, const char *from, int to_at, const char *to, unsigned flags),
      (at, from, to_at, to, flags), fate_at("rename", to_at, to), ENOSPC)
SPOIL(int, mkostemp, (char *path, int flags), (path, flags),
      fate_at("create", AT_FDCWD, path), ENOSPC)
SPOIL(int, mkdir, (const char *path, mode_t mode), (path, mode),
      fate_at("mkdir", AT_FDCWD, path), ENOSPC)
SPOIL(int, mkdirat, (int at, const char *path, mode_t mode), (at, path, mode),
      fate_at("mkdir", at, path), ENOSPC)
SPOIL(int, unlink, (const char *path), (path), fate_at("remove", AT_FDCWD, path), EIO)
SPOIL(int, remove, (const char *path), (path), fate_at("remove", AT_FDCWD, path), EIO)
SPOIL(pid_t, fork, (void), (), take_step("spawn", ""), EAGAIN)
/* clang-format on */

/* A process that dies in a write leaves half of it. */
ssize_t write(int fd, const void *bytes, size_t len)
{
    enum fate fate = fate_at("write", fd, NULL);
    if (fate == DIES)
        syscall(SYS_write, fd, bytes, len / 2);
    return is_spoiled(fate, ENOSPC) ? -1 : syscall(SYS_write, fd, bytes, len);
}

ssize_t pwrite64(int fd, const void *bytes, size_t len, off64_t at)
{
    enum fate fate = fate_at("write", fd, NULL);
    if (fate == DIES)
        syscall(SYS_pwrite64, fd, bytes, len / 2, at);
    return is_spoiled(fate, ENOSPC) ? -1 : syscall(SYS_pwrite64, fd, bytes, len, at);
}

ssize_t pwrite(int fd, const void *bytes, size_t len, off_t at)
{
    return pwrite64(fd, bytes, len, at);
}

/* A stream's own writes cannot be seen from here, so its calls fail as if one of them had. */
static bool spoils_stream(FILE *stream)
{
    if (!stream || !is_spoiled(fate_at("write", fileno(stream), NULL), ENOSPC))
        return false;
    stream->_flags |= _IO_ERR_SEEN;
    return true;
}

size_t fwrite(const void *items, size_t size, size_t count, FILE *stream)
{
    return spoils_stream(stream) ? 0 : REAL(fwrite)(items, size, count, stream);
}

int fflush(FILE *stream)
{
    return spoils_stream(stream) ? EOF : REAL(fflush)(stream);
}

#define SPOIL_SPAWN(name)                                                                          \
    int name(pid_t *pid, const char *program, const posix_spawn_file_actions_t *actions,           \
             const posix_spawnattr_t *attributes, char *const argv[], char *const env[])           \
    {                                                                                              \
        if (is_spoiled(take_step("spawn", program), EAGAIN))                                       \
            return EAGAIN;                                                                         \
        return REAL(name)(pid, program, actions, attributes, argv, env);                           \
    }

SPOIL_SPAWN(posix_spawn)
SPOIL_SPAWN(posix_spawnp)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */
