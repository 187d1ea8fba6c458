/* The life of an inference worker: load the model once, prove that it fits, and serve. */
#pragma once

#include "inference/intake.h"
#include "lib/card/card.h"
#include "lib/engine/core_lock.h"

struct worker {
    const char *data_dir, *model_name;
    const char *kernels; /* engine_start()'s answer */
    struct workshop workshop;
    struct card card;
    struct model_status status;
    int64_t status_sent_ms;
    int64_t test_began_ms, test_expected_ms;
    struct core_lock core_lock;
    struct service *service; /* NULL until the model serves */
    struct intake *intake;   /* likewise */
    bool abandoning;         /* the step in progress */
};

/* Needs the names, the kernels, the runner's settings and the client. Both return -1 with the
 * failure in `status`; a request to stop is no failure, and leaves `service` NULL. */
int worker_load(struct worker *worker);
int worker_serve(struct worker *worker);

void worker_send_status(struct worker *worker);
/* The runner's callback: reports progress, gives way to other workers, and decides to abandon. */
bool worker_between_ops(void *context);
