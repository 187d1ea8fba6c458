#include "watchdog/oom.h"

#include "lib/common/file.h"

#include <limits.h>
#include <stdio.h>

#define KERNEL_FILE_MAX (64 * KIB)

static const struct layout {
    const char *marker; /* in /proc/self/cgroup, before the group's path */
    const char *mount, *file;
} layouts[] = {
    {":memory:", "/sys/fs/cgroup/memory", "memory.oom_control"},
    {"0::", "/sys/fs/cgroup", "memory.events"},
};

/* A container may see only the lower part of its group's path, and a group may leave its memory to
 * a parent, so this climbs until it finds the file. */
static bool find_in(const struct layout *layout, const char *groups, char path[PATH_MAX])
{
    const char *group = strstr(groups, layout->marker);
    if (!group)
        return false;
    group += strlen(layout->marker);
    for (int len = (int)strcspn(group, "\n"); len >= 0; len--) {
        if (group[len] != '/' && group[len] != '\n')
            continue;
        snprintf(path, PATH_MAX, "%s%.*s/%s", layout->mount, len, group, layout->file);
        if (file_exists(path))
            return true;
    }
    return false;
}

static void find_counter(char path[PATH_MAX])
{
    struct err ignored;
    struct buf groups = {0};
    file_read("/proc/self/cgroup", KERNEL_FILE_MAX, &groups, &ignored);
    for (size_t i = 0; i < ARRAY_LEN(layouts); i++)
        if (find_in(&layouts[i], buf_str(&groups), path))
            break;
    buf_release(&groups);
}

int64_t oom_kill_count(void)
{
    static const char label[] = "\noom_kill ";
    static char path[PATH_MAX];
    if (!*path)
        find_counter(path);
    struct err ignored;
    struct buf text = {0};
    file_read(path, KERNEL_FILE_MAX, &text, &ignored);
    const char *line = strstr(buf_str(&text), label);
    int64_t count = line ? strtoll(line + strlen(label), NULL, 10) : 0;
    buf_release(&text);
    return count;
}
