/* What a job tells the watchdog: lines on the pipe that KENNEL_REPORT_FD names. Without a
 * watchdog these do nothing. Report from the loop that does the work, never from a helper thread,
 * so that a stuck loop is seen as stuck. */
#pragma once

#include "lib/common/base.h"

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
