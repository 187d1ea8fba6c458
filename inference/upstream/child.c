#include "inference/upstream/child.h"

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/common/children.h"
#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/random.h"
#include "lib/plan/oom.h"

#define MAX_LOG_BYTES (32 * KIB)
#define MAX_LINE_BYTES KIB
#define REAP_STEP_MS 5
#define EXIT_CANNOT_RUN 127

static bool is_set_in(const struct words *variables, const char *entry)
{
    for (size_t i = 0; i < variables->count; i++)
        if (strncmp(variables->items[i], entry, strcspn(entry, "=") + 1) == 0)
            return true;
    return false;
}

/* Kennel's own secrets stay behind. */
static void add_environment(const struct child *child, struct words *variables)
{
    words_add(variables, "%s=%s", child->kind->key_variable, child->key);
    for (char **entry = environ; *entry; entry++) {
        bool is_ours =
            (str_starts_with(*entry, "KENNEL_") && !str_starts_with(*entry, "KENNEL_KERNELS=")) ||
            str_starts_with(*entry, "HF_TOKEN=");
        if (!is_ours && !is_set_in(variables, *entry))
            words_add(variables, "%s", *entry);
    }
}

/* A socket's path holds 107 bytes, so both sides name it from within its folder. */
static int make_folder(struct child *child, const struct child_plan *plan, struct err *err)
{
    child->folder =
        xasprintf("%s/run/%s/%s", plan->data_dir, child->kind->folder, plan->card->name);
    if (file_remove_tree(child->folder, err) < 0 || folder_create(child->folder, err) < 0)
        return -1;
    child->folder_fd = open(child->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (child->folder_fd < 0 || fchmod(child->folder_fd, S_IRWXU) < 0)
        return fail_errno(err, "cannot make %s private", child->folder);
    snprintf(child->socket_path, sizeof child->socket_path, "/proc/self/fd/%d/" CHILD_SOCKET_NAME,
             child->folder_fd);
    return 0;
}

static _Noreturn void become_server(const struct child *child, pid_t parent, int output_fd,
                                    char **arguments, char **variables)
{
    static const char complaint[] = "it is not a program that this system can run\n";
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
        fchdir(child->folder_fd) == 0 && dup2(output_fd, STDOUT_FILENO) >= 0 &&
        dup2(output_fd, STDERR_FILENO) >= 0) {
        closefrom(STDERR_FILENO + 1);
        execve(arguments[0], arguments, variables);
    }
    write_all(STDERR_FILENO, complaint, strlen(complaint));
    _exit(EXIT_CANNOT_RUN);
}

static int spawn(struct child *child, char **arguments, char **variables, struct err *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot make a pipe");
    /* What it starts then stays ours to kill, whichever of its processes dies first. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        become_server(child, parent, ends[1], arguments, variables);
    int rc = pid < 0 ? fail_errno(err, "cannot start %s", arguments[0]) : 0;
    child->pid = MAX(pid, 0);
    child->output_fd = ends[0];
    fcntl(child->output_fd, F_SETFL, O_NONBLOCK);
    close(ends[1]);
    return rc;
}

int child_start(struct child *child, const struct child_plan *plan, struct err *err)
{
    struct words arguments = {0}, variables = {0};
    child->milestone = child->kind->milestones;
    random_hex(child->key, sizeof child->key);
    int rc = child->kind->command(plan, &arguments, &variables, err) < 0
                 ? -1
                 : make_folder(child, plan, err);
    add_environment(child, &variables);
    if (rc == 0)
        rc = spawn(child, arguments.items, variables.items, err);
    words_release(&arguments);
    words_release(&variables);
    return rc;
}

/* A progress bar's line has "NN%" after the sign. */
static void note_progress(struct child *child, const char *line)
{
    for (const struct milestone *milestone = child->milestone; milestone->sign; milestone++) {
        const char *at = *milestone->sign ? strstr(line, milestone->sign) : NULL;
        const char *percent = at ? strchr(at, '%') : NULL;
        if (at && milestone != child->milestone)
            child->share_of_milestone = 0;
        child->milestone = at ? milestone : child->milestone;
        while (percent && isdigit((unsigned char)percent[-1]))
            percent--;
        if (percent)
            child->share_of_milestone =
                CLAMP(strtod(percent, NULL) / 100, child->share_of_milestone, 1);
    }
}

/* The frames of Python's tracebacks would crowd out their causes. */
static bool is_frame(const char *line)
{
    return strstr(line, "  File \"") || strstr(line, "]     ") || strstr(line, ")     ");
}

static void take_line(struct child *child)
{
    const char *line = buf_str(&child->line);
    if (!child->has_had_requests)
        note_progress(child, line);
    child->has_lost_a_process |= strstr(line, "died unexpectedly (exit code: -9)") != NULL;
    bool is_kept = (!child->has_had_requests && !is_frame(line)) || strstr(line, "GGML_ASSERT") ||
                   (!strchr(line, '{') && !strstr(line, "exception") && oom_recognize(line, NULL));
    if (is_kept && *line)
        buf_printf(&child->log, "%s\n", line);
    while (child->log.len > MAX_LOG_BYTES)
        buf_consume(&child->log, strcspn(child->log.data, "\n") + 1);
    buf_truncate(&child->line, 0);
}

bool child_read_output(struct child *child)
{
    char bytes[4096];
    bool any = false;
    ssize_t len = -1;
    while (child->output_fd >= 0 && (len = read(child->output_fd, bytes, sizeof bytes)) > 0) {
        any = true;
        for (ssize_t i = 0; i < len; i++) {
            if (bytes[i] == '\n' || bytes[i] == '\r')
                take_line(child);
            else if (bytes[i] && child->line.len < MAX_LINE_BYTES)
                buf_add_char(&child->line, bytes[i]);
        }
    }
    if (len == 0) {
        take_line(child);
        close(child->output_fd);
        child->output_fd = -1;
    }
    return any;
}

bool child_has_ended(struct child *child, int wait_ms)
{
    int64_t deadline_ms = monotonic_ms() + wait_ms;
    while (child->pid && waitpid(child->pid, &child->status, WNOHANG) == 0) {
        if (monotonic_ms() >= deadline_ms)
            return false;
        sleep_ms(REAP_STEP_MS);
    }
    child->pid = 0;
    child_read_output(child);
    return true;
}

static int64_t figure_of_all(const struct child *child, const char *file, const char *lead,
                             int n_skipped)
{
    struct pids family = process_family(child->pid);
    int64_t sum = 0;
    for (size_t i = 0; i < family.count; i++)
        sum += process_figure(family.items[i], file, lead, n_skipped);
    free(family.items);
    return sum;
}

int64_t child_peak_bytes(const struct child *child)
{
    return figure_of_all(child, "status", "VmHWM:", 0) * KIB;
}

bool child_has_advanced(struct child *child, bool or_time)
{
    enum { WORDS_BEFORE_USER_TIME = 11 };
    int64_t bytes = child_peak_bytes(child),
            ticks = figure_of_all(child, "stat", ")", WORDS_BEFORE_USER_TIME);
    bool advanced = bytes > child->peak_bytes || (or_time && ticks > child->ticks);
    child->peak_bytes = bytes;
    child->ticks = ticks;
    return advanced;
}

/* It has nothing to save, but vLLM has shared memory to give back. */
void child_release(struct child *child)
{
    struct err ignored;
    if (child->pid && child->kind->stop_wait_ms && kill(child->pid, SIGTERM) == 0)
        child_has_ended(child, child->kind->stop_wait_ms);
    children_kill_all();
    if (child->output_fd >= 0)
        close(child->output_fd);
    if (child->folder_fd >= 0)
        close(child->folder_fd);
    if (child->folder)
        file_remove_tree(child->folder, &ignored);
    free(child->folder);
    buf_release(&child->log);
    buf_release(&child->line);
    *child = CHILD_NONE;
}
