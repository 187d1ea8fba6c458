/* What the watchdog's facts about a job's end mean. Pure. */
#pragma once

#include "lib/worker/status.h"

enum job_end_kind {
    END_STOPPED, /* somebody asked for it */
    END_CRASHED,
    END_STALLED,
    END_OUT_OF_MEMORY,
    END_DEVICE_BUSY,
    END_FAILED, /* it said that it cannot work */
};

struct job_end {
    enum job_end_kind kind;
    struct err failure;   /* whose remedy may be "" */
    int64_t wanted_bytes; /* the allocation that failed, or 0 */
    bool on_gpu;          /* it is known to have been on a GPU */
};

/* `exit` is a job status's "last_exit", and `last` the last status that the process itself gave, or
 * NULL. `subject` begins the cause: "its worker". */
struct job_end job_end_of(const struct json *exit, const struct model_status *last,
                          const char *subject);
