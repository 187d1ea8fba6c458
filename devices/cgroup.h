/* The tightest limits of this process's cgroup and its ancestors, under cgroup v1 or v2. */
#pragma once

#include "lib/common/base.h"

/* Zero means no limit. */
struct cgroup_limits {
    int64_t memory_bytes;
    int64_t free_bytes; /* under that limit, with the page cache counted as free */
    double cores;
};

/* `root` goes before /proc and /sys. */
struct cgroup_limits cgroup_limits(const char *root);
