/* The watchdog's standard output. A thread does the writing, so a reader that has stopped or gone
 * costs lines on the terminal, and never holds up a job. */
#pragma once

void console_start(void);
/* Queues one line. Past a megabyte of backlog, lines are dropped and counted. */
void console_line(const char *text);
/* Gives the backlog a second to drain. */
void console_finish(void);
