#include "cli/this_machine.h"

#include "lib/common/log.h"
#include "lib/common/units.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

static void read_to_end(int fd, struct buf *out)
{
    char block[4096];
    for (ssize_t got; (got = read(fd, block, sizeof(block))) > 0 || (got < 0 && errno == EINTR);)
        buf_add(out, block, (size_t)MAX(got, 0));
}

static int capture(const char *const *argv, struct buf *out, struct err *err)
{
    int ends[2], status = 0;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot run %s", argv[0]);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        cli_exec(argv, err);
        die(1, "%s", err->message);
    }
    close(ends[1]);
    read_to_end(ends[0], out);
    close(ends[0]);
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return fail_errno(err, "cannot run %s", argv[0]);
    if (WIFSIGNALED(status))
        return fail(err, "%s crashed (%s)", argv[0], strsignal(WTERMSIG(status)));
    return status ? fail(err, "%s failed with status %d", argv[0], WEXITSTATUS(status)) : 0;
}

struct json *cli_run_for_json(const char *const *argv, struct err *err)
{
    struct buf out = {0};
    struct json *json =
        capture(argv, &out, err) < 0 ? NULL : json_parse(buf_str(&out), out.len, err);
    buf_release(&out);
    return json;
}

int cli_device_report(struct device_report *report, struct err *err)
{
    struct json *json = cli_run_for_json((const char *[]){"kennel-devices", NULL}, err);
    int rc = json ? device_report_from_json(json, report, err) : -1;
    json_free(json);
    return rc;
}

int cli_memory_cap(const struct invocation *call, int64_t *bytes, struct err *err)
{
    const char *variable = getenv("KENNEL_MEMORY");
    *bytes = 0;
    if (flag_value(call, "--memory") || str_empty(variable))
        return flag_size(call, "--memory", bytes, err);
    return parse_size(variable, bytes, err) < 0 ? fail_within(err, "KENNEL_MEMORY") : 0;
}
