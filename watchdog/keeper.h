/* The watchdog is two processes, so that killing either leaves the other to clear up. The keeper is
 * the one that was started: it passes signals on, reaps, and kills what a dead supervisor leaves.
 * The supervisor, its child, does the work, and kills every job if the keeper dies. */
#pragma once

#include <signal.h>

/* The supervisor gets this when the keeper has died. */
#define SIGNAL_KEEPER_DIED SIGUSR2

/* Returns in the supervisor alone, with `signals` blocked for it to read. The keeper exits with the
 * supervisor's status. */
void keeper_split(sigset_t *signals);
