#include "devices/cgroup.h"

#include "devices/sysfile.h"

#include <stdio.h>

#define NO_LIMIT (INT64_C(1) << 60) /* v1 writes none as a number near 2^63 */

/* The process's group in the v1 hierarchy of `controller`, or in v2's for "". Lines of
 * /proc/self/cgroup are ID:CONTROLLERS:PATH. The caller frees it. */
static char *group_path(const char *root, const char *controller)
{
    char *text = sysfile_read(root, "proc/self/cgroup"), *rest = text, *path = NULL;
    for (char *line; !path && (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && (*controller ? sysfile_has_word(controllers, ",", controller) : !*controllers))
            path = xstrdup(line);
    }
    free(text);
    return path;
}

struct mount {
    char group[4096]; /* the group that is mounted, which in a container is not "/" */
    char folder[4096];
};

static bool find_mount(const char *root, const char *controller, struct mount *mount)
{
    char *text = sysfile_read(root, "proc/self/mountinfo"), *rest = text;
    bool found = false;
    for (char *line; !found && (line = strsep(&rest, "\n"));) {
        const char *tail = strstr(line, *controller ? " - cgroup " : " - cgroup2 ");
        found = tail && (!*controller || sysfile_has_word(tail, " ,", controller)) &&
                sscanf(line, "%*s %*s %*s %4095s %4095s", mount->group, mount->folder) == 2;
    }
    free(text);
    return found;
}

typedef void visit_fn(const char *folder, struct cgroup_limits *limits);

/* Visits the process's group, and each ancestor that is visible. */
static void walk(const char *root, const char *controller, visit_fn *visit,
                 struct cgroup_limits *limits)
{
    struct mount mount;
    char *path = group_path(root, controller);
    if (path && find_mount(root, controller, &mount)) {
        size_t skip = str_eq(mount.group, "/") ? 0 : strlen(mount.group);
        bool inside = strncmp(path, mount.group, skip) == 0 && !strstr(path, "/..");
        char *folder = xasprintf("%s%s%s/", root, mount.folder, inside ? path + skip : "");
        const char *top = folder + strlen(root) + strlen(mount.folder);
        for (char *slash; (slash = strrchr(top, '/'));) {
            *slash = '\0';
            visit(folder, limits);
        }
        free(folder);
    }
    free(path);
}

static void limit_memory(struct cgroup_limits *limits, int64_t limit, int64_t used)
{
    if (limit <= 0 || limit >= NO_LIMIT)
        return;
    int64_t free_bytes = CLAMP(limit - used, 0, limit);
    bool first = limits->memory_bytes == 0;
    limits->free_bytes = first ? free_bytes : MIN(limits->free_bytes, free_bytes);
    limits->memory_bytes = first ? limit : MIN(limits->memory_bytes, limit);
}

static int64_t page_cache(const char *folder, const char *active, const char *inactive)
{
    char *stat = sysfile_read(folder, "memory.stat");
    int64_t bytes = sysfile_figure(stat, active) + sysfile_figure(stat, inactive);
    free(stat);
    return bytes;
}

static void limit_cores(struct cgroup_limits *limits, int64_t quota_us, int64_t period_us)
{
    if (quota_us <= 0 || period_us <= 0)
        return;
    double cores = (double)quota_us / (double)period_us;
    limits->cores = limits->cores > 0 ? MIN(limits->cores, cores) : cores;
}

static void visit_v1_memory(const char *folder, struct cgroup_limits *limits)
{
    int64_t used = sysfile_number(folder, "memory.usage_in_bytes") -
                   page_cache(folder, "total_active_file", "total_inactive_file");
    limit_memory(limits, sysfile_number(folder, "memory.limit_in_bytes"), used);
}

static void visit_v1_cpu(const char *folder, struct cgroup_limits *limits)
{
    limit_cores(limits, sysfile_number(folder, "cpu.cfs_quota_us"),
                sysfile_number(folder, "cpu.cfs_period_us"));
}

static void visit_v2(const char *folder, struct cgroup_limits *limits)
{
    int64_t used = sysfile_number(folder, "memory.current") -
                   page_cache(folder, "active_file", "inactive_file");
    limit_memory(limits, sysfile_number(folder, "memory.max"), used);
    /* Past memory.high a process is not killed, but throttled so hard that it is as bad. */
    limit_memory(limits, sysfile_number(folder, "memory.high"), used);

    char *bandwidth = sysfile_read(folder, "cpu.max"), *period;
    int64_t quota = strtoll(bandwidth, &period, 10);
    limit_cores(limits, quota, strtoll(period, NULL, 10));
    free(bandwidth);
}

struct cgroup_limits cgroup_limits(const char *root)
{
    struct cgroup_limits limits = {0};
    walk(root, "memory", visit_v1_memory, &limits);
    walk(root, "cpu", visit_v1_cpu, &limits);
    walk(root, "", visit_v2, &limits);
    return limits;
}
