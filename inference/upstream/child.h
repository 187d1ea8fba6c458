/* The server that kennel-upstream starts. It listens on a Unix socket in a folder that only
 * Kennel's user may enter, wants a random key as well, and dies with its parent. */
#pragma once

#include <sys/types.h>

#include "inference/upstream/child_kind.h"

struct child {
    const struct child_kind *kind;
    pid_t pid;  /* 0 before its start and after its end */
    int status; /* of its end, as waitpid() gives it */
    int output_fd, folder_fd;
    char *folder;
    char key[33];
    char socket_path[64]; /* valid in this process only */
    /* Its last lines. Once it has had a request, only those that tell of a lack of memory or of a
     * failed assertion are kept, since the others may quote users' code. */
    struct buf log, line;
    bool has_had_requests;
    bool has_lost_a_process; /* one of its own was killed outright, as by the kernel */
    int64_t peak_bytes, ticks;
    const struct milestone *milestone; /* the last that it has reached */
    double share_of_milestone;
};

#define CHILD_NONE ((struct child){.output_fd = -1, .folder_fd = -1})

/* Call it on the main thread, with `kind` set. */
int child_start(struct child *child, const struct child_plan *plan, struct err *err);
/* Takes what it has written, and returns whether there was any. */
bool child_read_output(struct child *child);
/* Waits this long at most. */
bool child_has_ended(struct child *child, int wait_ms);
/* Whether it has taken more memory, or with `or_time` more CPU time, since the last call. */
bool child_has_advanced(struct child *child, bool or_time);
/* Of all its processes. */
int64_t child_peak_bytes(const struct child *child);
/* Kills and reaps all its processes, and removes its folder. */
void child_release(struct child *child);
