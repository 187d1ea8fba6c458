/* Tells how a pull is going: to the web process in run/models/NAME.json, to the watchdog, and to
 * people as a bar or as log lines. */
#pragma once

#include "lib/common/job_report.h"
#include "lib/worker/status.h"

struct progress {
    struct progress_file file;
    const char *name;
    bool draws_bar, bar_is_open, is_unpublished;
    struct model_status status;
    int64_t logged_ms;
    int64_t sampled_ms, sampled_bytes; /* where the rate's current sample began */
};

/* `terminal` draws a bar, if stderr is one. `name` must outlive the progress. */
void progress_start(struct progress *progress, const char *data_dir, const char *name,
                    bool terminal);
/* Begins a phase at 0 bytes of `total_bytes`, which is 0 where there is nothing to count. */
void progress_phase(struct progress *progress, enum phase phase, int64_t total_bytes,
                    const char *detail);
/* Names the file at hand. */
void progress_detail(struct progress *progress, const char *detail);
/* Work has stopped for now, and this is why: the rate and the time left no longer hold. */
void progress_interrupt(struct progress *progress, const char *format, ...) PRINTF_LIKE(2, 3);
/* Work was done: it counts towards the rate. Cheap enough for any loop. */
void progress_advance(struct progress *progress, int64_t bytes);
/* Call while waiting, so that the last figures before a pause are not held back. */
void progress_flush(struct progress *progress);
/* Moves the count without touching the rate: for bytes found on disk, or thrown away. */
void progress_jump(struct progress *progress, int64_t bytes);
/* Logs a warning on a line of its own. */
void progress_warn(struct progress *progress, const char *format, ...) PRINTF_LIKE(2, 3);
/* Publishes the last status, and releases the progress. `failure` is NULL for success. */
void progress_finish(struct progress *progress, const struct err *failure);

/* The figures as people read them: "42%, 113 MiB of 269 MiB, 20 MiB/s, 8 s left". */
void progress_describe(const struct model_status *status, struct buf *out);
