#include "lib/common/children.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/common/file.h"

/* Not every kernel has /proc/PID/task/PID/children, and this is far cheaper than reading each
 * process's stat file. */
static bool is_child(pid_t pid)
{
    siginfo_t info;
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static struct pids list_those(bool (*is_wanted)(pid_t pid))
{
    struct pids children = {0};
    DIR *processes = opendir("/proc");
    if (!processes)
        return children;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && (!is_wanted || is_wanted(pid)))
            *ARRAY_PUSH(children.items, children.count) = pid;
    }
    closedir(processes);
    return children;
}

struct pids children_list(void)
{
    return list_those(is_child);
}

/* Each death hands us the next generation. */
void children_kill_all(void)
{
    for (bool found = true; found;) {
        struct pids children = children_list();
        for (size_t i = 0; i < children.count; i++) {
            kill(-children.items[i], SIGKILL);
            kill(children.items[i], SIGKILL);
        }
        for (size_t i = 0; i < children.count; i++)
            waitpid(children.items[i], NULL, 0);
        found = children.count > 0;
        free(children.items);
    }
}

int64_t process_figure(pid_t pid, const char *file, const char *lead, int n_skipped)
{
    struct buf text = {0};
    struct err ignored;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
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

/* A job's processes share its group, which is cheap to ask for. */
struct pids process_family(pid_t pid)
{
    struct pids family = {0}, all = pid > 0 ? list_those(NULL) : family;
    pid_t group = getpgid(pid);
    if (pid > 0)
        *ARRAY_PUSH(family.items, family.count) = pid;
    for (size_t parent = 0; parent < family.count; parent++)
        for (size_t i = 0; i < all.count; i++) {
            if (!all.items[i] || getpgid(all.items[i]) != group) {
                all.items[i] = 0;
            } else if (process_figure(all.items[i], "stat", ")", 1) == family.items[parent]) {
                *ARRAY_PUSH(family.items, family.count) = all.items[i];
                all.items[i] = 0;
            }
        }
    free(all.items);
    return family;
}

int64_t process_anonymous_bytes(int pid)
{
    struct pids family = process_family(pid);
    int64_t bytes = 0;
    for (size_t i = 0; i < family.count; i++)
        bytes += process_figure(family.items[i], "status", "RssAnon:", 0) * KIB;
    free(family.items);
    return bytes;
}
