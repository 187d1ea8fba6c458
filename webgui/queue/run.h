/* A task under way, and where its results go. */
#pragma once

#include "lib/worker/result.h"

/* Results come from the loop, never from inside the call that starts or cancels a run. The receiver
 * may start or cancel any run, this one too, except that a run has ended already when its last
 * result is handed over. */
struct sink {
    result_fn *receive;
    void *context;
};

struct run {
    void (*cancel)(struct run *run);
};

/* Ends a run that has not had its last result. Its sink hears nothing more. */
static inline void run_cancel(struct run *run)
{
    run->cancel(run);
}
