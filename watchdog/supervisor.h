/* The watchdog's loop: wait, take note, then make the processes match the job files. */
#pragma once

#include "watchdog/spec.h"

#include <signal.h>

/* Runs until it is told to stop and every job has; returns the exit status. */
int supervise(struct spec_places places, const sigset_t *signals);
