#include "devices/probe.h"

#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/units.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

_Noreturn static void run_child(probe_fn *probe, struct device_report *report, int fd)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* Drivers print banners, and one that cannot be killed must not hold our reader's pipe. */
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (null >= 0) {
        dup2(null, STDOUT_FILENO);
        dup2(null, STDERR_FILENO);
    }
    probe(report);
    _exit(write_all(fd, report, sizeof(*report)) < 0);
}

/* The bytes that came before the end, or -1 at the deadline. */
static ssize_t read_until(int fd, char *out, size_t size, int64_t deadline_ms)
{
    size_t len = 0;
    while (len < size) {
        struct pollfd wait = {.fd = fd, .events = POLLIN};
        int ready = poll(&wait, 1, (int)CLAMP(deadline_ms - monotonic_ms(), 0, INT32_MAX));
        if (ready == 0)
            return -1;
        ssize_t got = ready < 0 ? -1 : read(fd, out + len, size - len);
        if (got == 0 || (got < 0 && errno != EINTR))
            break;
        len += (size_t)MAX(got, 0);
    }
    return (ssize_t)len;
}

static int explain_death(pid_t child, const char *what, struct err *err)
{
    int status = 0;
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status))
        return fail(err, "%s crashed (%s)", what, strsignal(WTERMSIG(status)));
    return fail(err, "%s ended the process with status %d", what, WEXITSTATUS(status));
}

static int collect(pid_t child, int fd, const char *what, int64_t timeout_ms,
                   struct device_report *report, struct err *err)
{
    struct device_report result;
    ssize_t len = read_until(fd, (char *)&result, sizeof(result), monotonic_ms() + timeout_ms);
    if (len >= 0 && len < (ssize_t)sizeof(result))
        return explain_death(child, what, err);
    if (len < 0) {
        /* Not waited for: a process that is stuck in a driver may outlive SIGKILL. */
        kill(child, SIGKILL);
        return fail(err, "%s did not answer within %s", what, format_duration(timeout_ms).text);
    }
    waitpid(child, NULL, 0);
    *report = result;
    return 0;
}

int probe_apart(probe_fn *probe, const char *what, int64_t timeout_ms, struct device_report *report,
                struct err *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot ask %s", what);
    pid_t child = fork();
    if (child == 0)
        run_child(probe, report, ends[1]);
    int rc = child < 0 ? fail_errno(err, "cannot ask %s", what) : 0;
    close(ends[1]);
    if (rc == 0)
        rc = collect(child, ends[0], what, timeout_ms, report, err);
    close(ends[0]);
    return rc;
}
