/* The web process's one event loop. Its thread owns all state, so nothing else takes a lock.
 * Only loop_post() may be called from another thread. */
#pragma once

#include "lib/common/list.h"

typedef void loop_fn(void *context);

/* A descriptor being watched. The owner keeps the struct in place until loop_unwatch(). */
struct watch {
    int fd;
    loop_fn *ready;
    void *context;
};

/* `events` are epoll's, level-triggered unless they say otherwise. */
void loop_watch(struct watch *watch, int fd, uint32_t events, loop_fn *on_ready, void *context);
/* Call it before closing the descriptor. Safe inside any callback, and on a zeroed watch. */
void loop_unwatch(struct watch *watch);

/* {0} is a stopped timer. The owner keeps the struct in place while it runs. */
struct timer {
    size_t heap_place; /* 0 when stopped */
    int64_t due_ms;
    uint64_t order;
    loop_fn *fire;
    void *context;
};

/* Fires once. A running timer is moved. A delay of 0 fires when the present callbacks have
 * returned, which is how work is gathered or put off. */
void timer_start(struct timer *timer, int64_t delay_ms, loop_fn *fire, void *context);
void timer_stop(struct timer *timer);
bool timer_running(const struct timer *timer);

/* Runs `run` on the loop's thread, soon. */
void loop_post(loop_fn *run, void *context);

void loop_init(void);
/* Returns after loop_quit(). */
void loop_run(void);
void loop_quit(void);
