/* What a running process and its descendants take from the CPU's free memory. */
#pragma once

#include <stdint.h>

/* 0 for no such process. Mapped weights are page cache, which a device report already counts as
 * free, so they are left out. */
int64_t process_anonymous_bytes(int pid);
