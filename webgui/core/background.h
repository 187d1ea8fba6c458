/* Slow work, such as reading a disk, off the loop's thread. */
#pragma once

#include "webgui/core/loop.h"

/* Runs `work` on a thread of its own, where it may touch no state of the loop, and then `done` on
 * the loop's. */
void run_in_background(loop_fn *work, loop_fn *done, void *context);
