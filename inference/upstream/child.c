#include "inference/upstream/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "inference/upstream/child_command.h"
#include "lib/card/engine.h"
#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/paths.h"
#include "lib/common/random.h"
#include "lib/plan/oom.h"

#define MAX_LOG_BYTES (8 * KIB)
#define MAX_LINE_BYTES KIB
#define REAP_STEP_MS 5
#define EXIT_CANNOT_RUN 127
#define KERNELS_FILE "kennel-kernels.so"

static bool is_set_in(const struct words *variables, const char *entry)
{
    for (size_t i = 0; i < variables->count; i++)
        if (strncmp(variables->items[i], entry, strcspn(entry, "=") + 1) == 0)
            return true;
    return false;
}

static void prepend(struct words *variables, const char *name, const char *value)
{
    const char *inherited = getenv(name);
    words_add(variables, "%s=%s%s%s", name, value, str_empty(inherited) ? "" : ":",
              inherited ? inherited : "");
}

/* The packaged server needs its own C++ runtime, and has no vector kernels but Kennel's. Those are
 * named without their folder, since LD_PRELOAD is split at spaces. */
static void add_packaged_variables(const char *program, struct words *variables)
{
    char *bin = path_folder(program), *kernels = shipped_path(KERNELS_FILE);
    char *shared = path_folder(kernels), *folders = xasprintf("%s:%s/../lib:%s", bin, bin, shared);
    prepend(variables, "LD_LIBRARY_PATH", folders);
    if (file_exists(kernels))
        prepend(variables, "LD_PRELOAD", KERNELS_FILE);
    free(folders);
    free(shared);
    free(kernels);
    free(bin);
}

/* Kennel's own secrets stay behind. */
static struct words environment_for(const struct child *child, const char *program,
                                    const struct child_plan *plan)
{
    struct words variables = {0};
    words_add(&variables, "LLAMA_API_KEY=%s", child->key);
    child_add_variables(plan->settings, &variables);
    if (llama_server_is_packaged())
        add_packaged_variables(program, &variables);
    for (char **entry = environ; *entry; entry++) {
        bool is_ours =
            (str_starts_with(*entry, "KENNEL_") && !str_starts_with(*entry, "KENNEL_KERNELS=")) ||
            str_starts_with(*entry, "HF_TOKEN=");
        if (!is_ours && !is_set_in(&variables, *entry))
            words_add(&variables, "%s", *entry);
    }
    return variables;
}

/* A socket's path holds 107 bytes, so both sides name it from within its folder. */
static int make_folder(struct child *child, const struct child_plan *plan, struct err *err)
{
    child->folder = xasprintf("%s/run/llama-server/%s", plan->data_dir, plan->card->name);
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

static int spawn(struct child *child, const char *program, const struct child_plan *plan,
                 struct err *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot make a pipe");
    struct words arguments = {0}, variables = environment_for(child, program, plan);
    words_add(&arguments, "%s", program);
    child_add_arguments(plan->card, plan->settings, &arguments);
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        become_server(child, parent, ends[1], arguments.items, variables.items);
    int rc = pid < 0 ? fail_errno(err, "cannot start llama-server") : 0;
    child->pid = MAX(pid, 0);
    child->output_fd = ends[0];
    fcntl(child->output_fd, F_SETFL, O_NONBLOCK);
    close(ends[1]);
    words_release(&arguments);
    words_release(&variables);
    return rc;
}

int child_start(struct child *child, const struct child_plan *plan, struct err *err)
{
    char *named = llama_server_path(), *program = path_absolute(named);
    random_hex(child->key, sizeof child->key);
    int rc = access(program, X_OK) < 0 ? fail_errno(err, "cannot run %s", program)
                                       : make_folder(child, plan, err);
    if (rc == 0)
        rc = spawn(child, program, plan, err);
    free(program);
    free(named);
    return rc;
}

static void take_line(struct child *child)
{
    const char *line = buf_str(&child->line);
    bool is_kept = !child->has_had_requests || strstr(line, "GGML_ASSERT") ||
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
            if (bytes[i] == '\n')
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

/* The number that comes `n_skipped` words after the last `lead` in /proc/PID/FILE, or 0. */
static int64_t figure_of(const struct child *child, const char *file, const char *lead,
                         int n_skipped)
{
    struct buf text = {0};
    struct err ignored;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", child->pid, file);
    file_read(path, MIB, &text, &ignored);
    const char *at = "";
    for (const char *found = buf_str(&text); (found = strstr(found, lead));)
        at = found += strlen(lead);
    for (; n_skipped > 0; n_skipped--) {
        at += strspn(at, " ");
        at += strcspn(at, " ");
    }
    int64_t figure = strtoll(at, NULL, 10);
    buf_release(&text);
    return figure;
}

int64_t child_peak_bytes(const struct child *child)
{
    return figure_of(child, "status", "VmHWM:", 0) * KIB;
}

bool child_has_advanced(struct child *child, bool or_time)
{
    enum { WORDS_BEFORE_USER_TIME = 11 };
    int64_t bytes = child_peak_bytes(child),
            ticks = figure_of(child, "stat", ")", WORDS_BEFORE_USER_TIME);
    bool advanced = bytes > child->peak_bytes || (or_time && ticks > child->ticks);
    child->peak_bytes = bytes;
    child->ticks = ticks;
    return advanced;
}

/* It has nothing to save, and would wait for its requests. */
void child_release(struct child *child)
{
    struct err ignored;
    if (child->pid) {
        kill(child->pid, SIGKILL);
        while (waitpid(child->pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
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
