/* The log files, DATA/logs/NAME.log, and the lines that the terminal shows of them. */
#pragma once

#include "lib/common/buf.h"

#define JOURNAL_ROTATE_BYTES (4 * MIB)
#define JOURNAL_OLD_FILES 3

/* `data_dir` must outlive every other call. */
void journal_start(const char *data_dir);

/* Appends text that is safe on a terminal: valid UTF-8, with no colours or control characters. */
void journal_add_clean(struct buf *out, const char *text, size_t len);
/* Logs and shows a job's output: clean lines, each with its line end. */
void journal_output(const char *job_name, const char *lines);

/* The watchdog's own log. A note is only kept; a problem is shown on the terminal too. */
void journal_note(const char *format, ...) PRINTF_LIKE(1, 2);
void journal_problem(const char *format, ...) PRINTF_LIKE(1, 2);
