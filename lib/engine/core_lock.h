/* Lets completions go first across workers on the same cores. A worker holds a shared lock on
 * DATA/run/cores.lock while it has a completion, and the others look at it between ops. The kernel
 * holds the lock, so a worker that dies frees it. */
#pragma once

#include "lib/common/base.h"

struct core_lock {
    int fd; /* -1 for a worker that takes no part */
    bool held;
    int64_t next_look_us;
    int64_t yielding_since_us; /* 0 while it computes */
};

/* NULL gives a lock that does nothing, for a worker that computes on a GPU. */
struct core_lock core_lock_open(const char *data_dir);
void core_lock_close(struct core_lock *lock);

void core_lock_hold(struct core_lock *lock, bool held);
/* Whether to sleep a moment and ask again. It says no for a twentieth of the time however long the
 * lock is held, and is cheap enough to call between any two ops. */
bool core_lock_should_yield(struct core_lock *lock, int64_t now_us);

/* How long to sleep after a yes. */
#define CORE_LOCK_NAP_MS 1
