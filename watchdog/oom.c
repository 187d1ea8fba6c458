#include "watchdog/oom.h"

#include "lib/common/file.h"

#include <limits.h>
#include <stdio.h>

#define KERNEL_FILE_MAX (64 * KIB)
/* A killed process may take this long to give back its memory and be reaped. */
#define CLAIM_WITHIN_MS 5000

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

bool oom_ledger_charge(struct oom_ledger *ledger, struct oom_exit run)
{
    if (run.time_ms - ledger->seen_ms > CLAIM_WITHIN_MS)
        ledger->accounted = MAX(ledger->accounted, ledger->seen);
    if (run.count_at_end > ledger->seen) {
        ledger->seen = run.count_at_end;
        ledger->seen_ms = run.time_ms;
    }
    int64_t explained = MAX(ledger->accounted, run.count_at_start);
    if (!run.was_killed || run.count_at_end <= explained)
        return false;
    ledger->accounted = explained + 1;
    return true;
}
