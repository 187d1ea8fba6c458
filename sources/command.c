#include "sources/command.h"

#include "lib/common/job_report.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT_ERROR_BYTES 4096

static bool is_inherited(const char *entry)
{
    if (str_starts_with(entry, "GIT_SSL_CA"))
        return true;
    return !str_starts_with(entry, "GIT_") && !str_starts_with(entry, "SSH_") &&
           !str_starts_with(entry, "KENNEL_") && !str_starts_with(entry, "LC_ALL=");
}

/* The caller frees the array alone. */
static const char **environment_of(const struct tool_call *call)
{
    static const char *const always[] = {"LC_ALL=C", "GIT_TERMINAL_PROMPT=0"};
    static const char *const no_config[] = {"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1"};
    const char **entries = NULL;
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(always); i++)
        *ARRAY_PUSH(entries, count) = always[i];
    for (size_t i = 0; !call->with_users_config && i < ARRAY_LEN(no_config); i++)
        *ARRAY_PUSH(entries, count) = no_config[i];
    for (const char *const *entry = call->environment; entry && *entry; entry++)
        *ARRAY_PUSH(entries, count) = *entry;
    for (char **entry = environ; *entry; entry++) {
        if (is_inherited(*entry))
            *ARRAY_PUSH(entries, count) = *entry;
    }
    *ARRAY_PUSH(entries, count) = NULL;
    return entries;
}

static volatile sig_atomic_t running_group;

/* The tool is in a group of its own, which a signal to ours would miss. */
static void end_with_tool(int signal_number)
{
    if (running_group > 0)
        kill(-running_group, SIGKILL);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

/* In a session of its own it has no terminal to ask on, and its helpers can be killed with it. */
static int spawn(const struct tool_call *call, int output_fd, int errors_fd, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors_fd, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    signal(SIGTERM, end_with_tool);
    signal(SIGINT, end_with_tool);
    const char **environment = environment_of(call);
    int error = posix_spawnp(pid, call->argv[0], &actions, &attributes, (char **)call->argv,
                             (char **)environment);
    free(environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static void read_some(struct pollfd *stream, struct buf *into)
{
    char bytes[16 * KIB];
    ssize_t len = stream->revents ? read(stream->fd, bytes, sizeof(bytes)) : -1;
    if (len > 0)
        buf_add(into, bytes, len);
    else if (len == 0)
        stream->fd = -1;
}

static int collect(struct tool_call *call, int output_fd, int errors_fd, struct err *err)
{
    struct pollfd streams[] = {{output_fd, POLLIN, 0}, {errors_fd, POLLIN, 0}};
    int limit_ms = call->first_silence_ms;
    while (streams[0].fd >= 0 || streams[1].fd >= 0) {
        int n_ready = poll(streams, ARRAY_LEN(streams), limit_ms);
        if (n_ready == 0)
            return fail_as(err, ERR_TIMEOUT, "%s had no answer for %d s", call->argv[0],
                           limit_ms / 1000);
        if (n_ready < 0)
            continue;
        job_report_progress();
        read_some(&streams[0], &call->output);
        read_some(&streams[1], &call->errors);
        const char *newline = strchr(buf_str(&call->errors), '\n');
        if (newline && newline[1])
            limit_ms = call->silence_ms;
        buf_consume(&call->errors, call->errors.len - MIN(call->errors.len, KEPT_ERROR_BYTES));
        if (call->watch && call->watch(call->context, buf_str(&call->errors), err) < 0)
            return -1;
    }
    return 0;
}

static int supervise(struct tool_call *call, pid_t pid, const int fds[2], struct err *err)
{
    running_group = pid;
    int rc = collect(call, fds[0], fds[1], err), status = 0;
    if (rc < 0)
        kill(-pid, SIGKILL);
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    running_group = 0;
    if (rc == 0 && !WIFEXITED(status))
        return fail(err, "%s was killed by signal %d", call->argv[0], WTERMSIG(status));
    return rc < 0 ? -1 : WEXITSTATUS(status);
}

int tool_run(struct tool_call *call, struct err *err)
{
    int output[2] = {-1, -1}, errors[2] = {-1, -1};
    pid_t pid = 0;
    bool has_pipes = pipe2(output, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0;
    int error = has_pipes ? spawn(call, output[1], errors[1], &pid) : errno;
    close(output[1]);
    close(errors[1]);
    int rc = error ? fail(err, "cannot run %s: %s" REMEDY "install git and openssh-client",
                          call->argv[0], strerror(error))
                   : supervise(call, pid, (int[]){output[0], errors[0]}, err);
    close(output[0]);
    close(errors[0]);
    return rc;
}

void tool_release(struct tool_call *call)
{
    buf_release(&call->output);
    buf_release(&call->errors);
}
