/* What a job tells of itself. To the watchdog it writes lines on the pipe that KENNEL_REPORT_FD
 * names. Without a watchdog these do nothing. Report from the loop that does the work, never from a
 * helper thread, so that a stuck loop is seen as stuck. */
#pragma once

#include "lib/common/json.h"

/* What every job does first: no core dumps (they would hold users' code), SIGPIPE ignored, and
 * the pipe kept from its own children. */
void job_start(void);

/* "ready": the job has started up. It counts as progress. */
void job_report_ready(void);
/* "progress": work has advanced, and the stall clock starts again. Cheap enough for any loop. */
void job_report_progress(void);
/* "waiting": there is nothing to do, and the stall clock stops until the next progress. */
void job_report_waiting(void);
/* "say TEXT": one line for the terminal that is kept out of the log files. Without a watchdog it
 * goes to stdout. */
void job_say(const char *format, ...) PRINTF_LIKE(1, 2);

/* To the web process, a job that does one piece of work publishes its progress in a file under
 * DATA/run: {"phase", "progress" (from 0 to 1), "pid", "time_ms"}, with figures of its own such as
 * "detail" and "eta_ms", and after a failure the members of failure_to_json(). */
struct progress_file {
    char *path;        /* the owner frees it; with NULL nothing is published */
    const char *phase; /* the last that was published */
    int64_t published_ms;
};

/* Counts as progress for the watchdog, and says whether to publish: in a new phase, or else at most
 * five times a second. Cheap enough for any loop. */
bool progress_file_is_due(const struct progress_file *file, const char *phase);
/* `phase` must last. Takes `figures`, an object or NULL. `failure` may be NULL. A file that cannot
 * be written is only logged, so that a full disk does not hide the error that follows from it. */
void progress_file_publish(struct progress_file *file, const char *phase, double progress,
                           struct json *figures, const struct err *failure);
