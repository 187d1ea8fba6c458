/* One run of a job: its process, the descendants that outlive it, and what they write. */
#pragma once

#include "lib/common/children.h"
#include "watchdog/launch.h"
#include "watchdog/poller.h"

struct process;

struct stream {
    struct source source;
    struct process *process;
    struct buf partial; /* a line that has yet to end */
};

/* Set `name` and `on_report`; the rest may start as zeros. */
struct process {
    const char *name;
    void (*on_report)(struct process *process, enum life_event report);

    pid_t pid; /* 0 between runs */
    bool reaped;
    int wait_status;
    struct pids strays; /* descendants that have become the watchdog's children */
    int signal_sent;
    struct stream streams[N_CHANNELS];
    struct buf stderr_tail;
    int64_t oom_kills_before;
};

/* If it cannot be started, the run is over at once, with the reason as its stderr. */
void process_start(struct process *process, const struct spec *spec);
/* Signals all of it that is known, and each stray found later. */
void process_signal(struct process *process, int number);

bool process_owns(const struct process *process, pid_t child);
void process_adopt(struct process *process, pid_t stray);
/* Takes note of a child of its own that has been reaped. */
void process_lose(struct process *process, pid_t child, int wait_status);

/* True from when nothing of it is left, until process_finish(). */
bool process_is_over(const struct process *process);
/* Reads its last output. `wait_status` and `stderr_tail` last until the next start. */
void process_finish(struct process *process);
void process_release(struct process *process);
