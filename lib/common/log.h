/* Lines on stderr. The watchdog adds the time and the job's name. Never log secrets or users' code.
 * Each call is one line: control characters become spaces. Safe from any thread. */
#pragma once

#include "lib/common/base.h"

/* The exit status that tells the watchdog not to start a job again (sysexits' EX_CONFIG). */
#define EXIT_NO_RETRY 78

void log_info(const char *format, ...) PRINTF_LIKE(1, 2);
void log_warning(const char *format, ...) PRINTF_LIKE(1, 2);
void log_error(const char *format, ...) PRINTF_LIKE(1, 2);
_Noreturn void die(int status, const char *format, ...) PRINTF_LIKE(2, 3);
