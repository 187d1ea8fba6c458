/* What the watchdog's facts about a job's end mean. Pure. */
#pragma once

#include "lib/worker/status.h"

enum verdict_kind {
    VERDICT_STOPPED, /* somebody asked for it */
    VERDICT_CRASHED,
    VERDICT_STALLED,
    VERDICT_OUT_OF_MEMORY,
    VERDICT_DEVICE_BUSY,
    VERDICT_FAILED, /* it said that it cannot work */
};

struct verdict {
    enum verdict_kind kind;
    enum err_code code;
    char cause[1024], remedy[512]; /* the remedy may be "" */
    int64_t wanted_bytes;          /* the allocation that failed, or 0 */
    bool on_gpu;                   /* it is known to have been on a GPU */
};

/* `exit` is a job status's "last_exit", and `last` the last status that the process itself gave, or
 * NULL. `subject` begins the cause: "its worker". */
struct verdict verdict_of_exit(const struct json *exit, const struct model_status *last,
                               const char *subject);
