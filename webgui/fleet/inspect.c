#include "webgui/fleet/inspect.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/common/clock.h"
#include "lib/common/paths.h"
#include "webgui/core/config.h"

#define SHAPE_TIMEOUT_MS 20000
#define MAX_OUTPUT_BYTES MIB

/* Returns false if the writer has not closed the pipe in time. */
static bool read_to_end(int fd, struct buf *out)
{
    int64_t deadline_ms = monotonic_ms() + SHAPE_TIMEOUT_MS;
    struct pollfd waiting = {.fd = fd, .events = POLLIN};
    while (out->len < MAX_OUTPUT_BYTES && monotonic_ms() < deadline_ms) {
        char bytes[4096];
        if (poll(&waiting, 1, MAX(0, deadline_ms - monotonic_ms())) <= 0)
            continue;
        ssize_t len = read(fd, bytes, sizeof bytes);
        if (len <= 0)
            return len == 0;
        buf_add(out, bytes, len);
    }
    return false;
}

static int spawn_shape(const char *source, int output_fd, pid_t *pid)
{
    char *folder = bin_dir(), *program = xasprintf("%s/kennel-models", folder);
    char *argv[] = {program, "shape", (char *)source, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDERR_FILENO);
    errno = posix_spawn(pid, program, &actions, NULL, argv, environ);
    int rc = errno ? -1 : 0, saved = errno;
    posix_spawn_file_actions_destroy(&actions);
    free(program);
    free(folder);
    errno = saved;
    return rc;
}

/* Gives what the program printed, on either stream. */
static int run_shape(const char *source, struct buf *output, struct err *err)
{
    int ends[2], status = 0;
    pid_t pid;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot make a pipe");
    int rc =
        spawn_shape(source, ends[1], &pid) < 0 ? fail_errno(err, "cannot run kennel-models") : 0;
    close(ends[1]);
    if (rc == 0) {
        if (!read_to_end(ends[0], output))
            kill(pid, SIGKILL);
        while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
            continue;
    }
    close(ends[0]);
    if (rc == 0 && status != 0)
        return fail_as(err, ERR_MODEL_INVALID, "cannot read %.400s: %.*s", source,
                       (int)MAX(output->len, 1) - 1, buf_str(output));
    return rc;
}

static int read_shape(const char *source, struct model_shape *shape, struct err *err)
{
    struct buf output = {0};
    struct json *json = NULL;
    int rc = run_shape(source, &output, err);
    /* The engine may have logged before the JSON. */
    const char *text = buf_str(&output), *later = strstr(text, "\n{");
    if (text[0] != '{' && later)
        text = later;
    if (rc == 0)
        rc = (json = json_parse(text, strlen(text), err)) ? model_shape_from_json(json, shape, err)
                                                          : -1;
    json_free(json);
    buf_release(&output);
    return rc;
}

int inspect_source(const char *source, const char *name, struct inspection *out, struct err *err)
{
    struct assignment *assignment = &out->assignment;
    *out = (struct inspection){0};
    if ((name && model_name_check(name, err) < 0) ||
        assignment_from_source(source, ORIGIN_ADDED, assignment, err) < 0)
        return -1;
    if (name)
        STR_COPY(assignment->name, name);

    if (assignment->kind == SOURCE_UPSTREAM) {
        out->roles = ROLE_BIT(ROLE_CHAT);
        return 0;
    }
    const struct catalogue_entry *entry = assignment_entry(assignment);
    struct card card;
    out->has_shape = true;
    if (assignment_read_card(assignment, config.data_dir, &card))
        out->shape = card.shape;
    else if (entry)
        out->shape = entry->shape;
    else
        out->has_shape = assignment->kind != SOURCE_HUB &&
                         read_shape(assignment->source, &out->shape, &out->shape_error) == 0;
    out->roles = entry                   ? entry->roles
                 : out->shape.is_encoder ? ROLE_BIT(ROLE_EMBEDDING)
                                         : ROLE_BIT(ROLE_COMPLETION) | ROLE_BIT(ROLE_CHAT);
    return 0;
}
