/* Starting a job's process so that it cannot outlive the watchdog. */
#pragma once

#include "watchdog/spec.h"

#include <sys/types.h>

enum channel { CHANNEL_STDOUT, CHANNEL_STDERR, CHANNEL_REPORT, N_CHANNELS };

/* Raises the limit on open files, which jobs get back as it was. */
int launch_prepare(struct err *err);
/* Starts the program as the leader of a new process group, and gives the non-blocking read ends of
 * its pipes. A program that cannot be run says so on its stderr and exits 127. */
pid_t launch(const struct spec *spec, int read_ends[N_CHANNELS], struct err *err);
