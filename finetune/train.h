/* One run, from its folder to its adapter. */
#pragma once

#include <signal.h>

/* Publishes the run's status all along, and logs a failure. Once *stop is set, it saves a
 * checkpoint and returns 0. */
int train_run(const char *data_dir, const char *name, const volatile sig_atomic_t *stop);
