/* The kernel's count of processes that it has killed for memory, in the watchdog's cgroup. */
#pragma once

#include <stdint.h>

/* 0 where there is no such count. */
int64_t oom_kill_count(void);
