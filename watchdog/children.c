#include "watchdog/children.h"

#include <dirent.h>
#include <signal.h>
#include <sys/wait.h>

/* Not every kernel has /proc/PID/task/PID/children, and this is far cheaper than reading each
 * process's stat file. */
static bool is_child(pid_t pid)
{
    siginfo_t info;
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

struct pids children_list(void)
{
    struct pids children = {0};
    DIR *processes = opendir("/proc");
    if (!processes)
        return children;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && is_child(pid))
            *ARRAY_PUSH(children.items, children.count) = pid;
    }
    closedir(processes);
    return children;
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
