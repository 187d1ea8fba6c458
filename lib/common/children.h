/* This process's children, the orphans that it has adopted included. */
#pragma once

#include "lib/common/base.h"

#include <sys/types.h>

struct pids {
    pid_t *items;
    size_t count;
};

/* A child's id cannot be reused until it is reaped, so these are safe to signal. Free `items`. */
struct pids children_list(void);
/* Kills and reaps every descendant. */
void children_kill_all(void);

/* Any process and its descendants, to be measured and not signalled; none for 0. Free `items`. */
struct pids process_family(pid_t pid);
/* The number that comes `n_skipped` words after the last `lead` in /proc/PID/FILE, or 0. */
int64_t process_figure(pid_t pid, const char *file, const char *lead, int n_skipped);
/* What a process and its descendants take from the CPU's free memory; 0 for no such process. Mapped
 * weights are page cache, which a device report already counts as free, so they are left out. */
int64_t process_anonymous_bytes(int pid);
