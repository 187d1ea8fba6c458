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
