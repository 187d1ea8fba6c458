/* A run's memory, beside the models'. `device` is CPU_DEVICE_ID or a GPU's id. */
#pragma once

#include "lib/common/err.h"

/* The most that a run could have: with no other program there, and every unpinned model gone. */
int64_t room_most(const char *device);
/* The same beside the other programs that are there now. */
int64_t room_likely(const char *device);

/* Whether that much is free now. If not, *why says what is awaited, and where idle models hold
 * enough, the one that has been unused for longest is unloaded. Ask again until it is. */
bool room_make(const char *device, int64_t bytes, const char *run, struct err *why);
