/* The one place where the watchdog waits. */
#pragma once

#include <stdint.h>

struct source {
    int fd; /* non-blocking; -1 once closed */
    void (*on_readable)(struct source *source);
};

void poller_start(void);
/* -1 with errno set, if the kernel refuses. */
int poller_add(struct source *source);
/* Does nothing to a closed one. Its memory must last until poller_wait() returns. */
void poller_close(struct source *source);
/* Sleeps until a source is readable or the monotonic deadline comes, then calls the sources. */
void poller_wait(int64_t deadline_ms);
