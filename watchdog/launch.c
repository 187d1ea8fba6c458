#include "watchdog/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

/* Out of the way of the descriptors that shell scripts choose. */
#define LIFELINE_FD 63
/* Kept free for job files, logs and statuses. */
#define SPARE_DESCRIPTORS 16
#define EXIT_CANNOT_RUN 127

static struct rlimit inherited_limit, raised_limit;
static char lifeline_path[64];

int launch_prepare(struct err *err)
{
    int lifeline[2]; /* held open, and never written, until this process ends */
    if (getrlimit(RLIMIT_NOFILE, &inherited_limit) < 0 || pipe2(lifeline, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot create a pipe");
    snprintf(lifeline_path, sizeof lifeline_path, "/proc/self/fd/%d", lifeline[0]);
    raised_limit = (struct rlimit){inherited_limit.rlim_max, inherited_limit.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised_limit) < 0)
        raised_limit = inherited_limit;
    return 0;
}

struct environment {
    const char **entries;
    size_t count;
};

/* "NAME=value" sets, and "NAME" unsets. */
static void put(struct environment *env, const char *entry)
{
    size_t len = strcspn(entry, "=");
    for (size_t i = env->count; i-- > 0;)
        if (strncmp(env->entries[i], entry, len) == 0 && env->entries[i][len] == '=')
            env->entries[i] = env->entries[--env->count];
    if (entry[len])
        *ARRAY_PUSH(env->entries, env->count) = entry;
}

/* The result points into `spec` and `devices`. */
static const char **build_environment(const struct spec *spec, struct buf *devices)
{
    struct environment env = {0};
    for (char **entry = environ; *entry; entry++)
        *ARRAY_PUSH(env.entries, env.count) = *entry;
    if (spec->gpus && !getenv("CUDA_DEVICE_ORDER"))
        put(&env, "CUDA_DEVICE_ORDER=PCI_BUS_ID"); /* so that indices are nvidia-smi's */
    for (char **entry = spec->env; *entry; entry++)
        put(&env, *entry);
    if (spec->gpus) {
        buf_add_str(devices, "CUDA_VISIBLE_DEVICES=");
        for (char **gpu = spec->gpus; *gpu; gpu++)
            buf_printf(devices, "%s%s", gpu == spec->gpus ? "" : ",", *gpu);
        put(&env, devices->data);
    }
    put(&env, "KENNEL_REPORT_FD=3");
    *ARRAY_PUSH(env.entries, env.count) = NULL;
    return env.entries;
}

/* When a pipe's last writer dies, the kernel signals each reader's owner. Here that is SIGKILL for
 * the job's whole group, even if no process of the watchdog's is left to send it. */
static void tie_to_lifeline(void)
{
    int fd = open(lifeline_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || dup2(fd, LIFELINE_FD) < 0)
        return;
    fcntl(LIFELINE_FD, F_SETFD, 0);
    fcntl(LIFELINE_FD, F_SETOWN, -getpid());
    fcntl(LIFELINE_FD, F_SETSIG, SIGKILL);
    fcntl(LIFELINE_FD, F_SETFL, O_ASYNC | O_NONBLOCK);
}

static _Noreturn void report_cannot_run(const char *program)
{
    const char *parts[] = {"cannot run ", program, ": ", strerrordesc_np(errno), "\n"};
    struct iovec pieces[ARRAY_LEN(parts)];
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        pieces[i] = (struct iovec){(void *)parts[i], strlen(parts[i])};
    _exit(writev(STDERR_FILENO, pieces, ARRAY_LEN(pieces)) < 0 ? EXIT_FAILURE : EXIT_CANNOT_RUN);
}

/* The watchdog has a second thread, so nothing here may allocate or lock. */
static _Noreturn void become_job(const struct spec *spec, const char **env, const int *write_ends,
                                 pid_t watchdog)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != watchdog)
        _exit(EXIT_FAILURE);
    /* While the job lives its orphans stay under it, so the watchdog's are all of dead jobs. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    for (int channel = 0; channel < N_CHANNELS; channel++)
        dup2(write_ends[channel], STDOUT_FILENO + channel);
    tie_to_lifeline();
    setrlimit(RLIMIT_NOFILE, &inherited_limit);

    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number <= SIGSYS; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    environ = (char **)env;
    execvp(spec->argv[0], spec->argv);
    report_cannot_run(spec->argv[0]);
}

static void close_each(const int *fds, int count)
{
    for (int i = 0; i < count; i++)
        close(fds[i]);
}

static int open_pipe(int *read_end, int *write_end, struct err *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot create a pipe");
    if ((rlim_t)ends[1] + SPARE_DESCRIPTORS > raised_limit.rlim_cur) {
        close_each(ends, 2);
        return fail(err,
                    "the limit of %llu open files allows no more jobs" REMEDY "raise `ulimit -Hn`",
                    (unsigned long long)raised_limit.rlim_cur);
    }
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    /* Hundreds of jobs with full-sized pipes would use up the user's allowance of pipe memory. */
    fcntl(ends[0], F_SETPIPE_SZ, (int)(16 * KIB));
    *read_end = ends[0];
    *write_end = ends[1];
    return 0;
}

static pid_t fork_job(const struct spec *spec, const int *write_ends, struct err *err)
{
    struct buf devices = {0};
    const char **env = build_environment(spec, &devices);
    pid_t watchdog = getpid(), pid = fork();
    if (pid == 0)
        become_job(spec, env, write_ends, watchdog);
    if (pid < 0)
        err_set_errno(err, "cannot start a process");
    free(env);
    buf_release(&devices);
    return pid;
}

pid_t launch(const struct spec *spec, int read_ends[N_CHANNELS], struct err *err)
{
    int write_ends[N_CHANNELS], opened = 0;
    while (opened < N_CHANNELS && open_pipe(&read_ends[opened], &write_ends[opened], err) == 0)
        opened++;
    pid_t pid = opened == N_CHANNELS ? fork_job(spec, write_ends, err) : -1;
    close_each(write_ends, opened);
    if (pid < 0)
        close_each(read_ends, opened);
    return pid;
}
