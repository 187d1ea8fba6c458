/* The kernel's count of processes that it has killed for memory, in the watchdog's cgroup. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* 0 where there is no such count. */
int64_t oom_kill_count(void);

/* The count does not say who was killed, so each kill is given to one exit at most, and one that
 * nobody claims soon after it is seen was some other program's. {0} is an empty ledger. */
struct oom_ledger {
    int64_t accounted, seen, seen_ms;
};

struct oom_exit {
    int64_t count_at_start, count_at_end, time_ms;
    bool was_killed; /* by a SIGKILL that the watchdog did not send */
};

/* Told of every exit; true for one that is put down to the kernel's OOM killer. Pure. */
bool oom_ledger_charge(struct oom_ledger *ledger, struct oom_exit run);
