/* Where a model stands, as its worker or its download reports it and as users are told. */
#pragma once

#include "lib/common/json.h"

enum phase {
    PHASE_WAITING, /* for its turn, for memory or for a busy device; `detail` says which */
    PHASE_DOWNLOADING,
    PHASE_CONVERTING,
    PHASE_LOADING,
    PHASE_TEST_BATCH,
    PHASE_SERVING,
    PHASE_IDLE, /* on disk and not in memory: it loads on demand */
    PHASE_OUT_OF_MEMORY,
    PHASE_FAILED,
    N_PHASES
};

/* Holds no pointer, so it copies by assignment. Zero means unknown. */
struct model_status {
    enum phase phase;
    double progress;  /* through this phase, from 0 to 1 */
    char detail[256]; /* what is being done or waited for */
    int64_t done_bytes, total_bytes, bytes_per_second, eta_ms;

    char device[128]; /* what really computes, such as "CPU (AVX2)" */
    bool on_gpu;
    int64_t used_bytes; /* the worker's peak resident size */

    /* From kennel-upstream. */
    int engine_pid;          /* the llama-server that it has started */
    int context, dimensions; /* an endpoint's, where it has told them */

    /* For PHASE_FAILED and PHASE_OUT_OF_MEMORY. Beside PHASE_SERVING, another engine's last error,
     * until it answers again. */
    struct err failure;
    int64_t wanted_bytes; /* the allocation that failed */
};

/* "test batch", "out of memory" and so on. */
const char *phase_name(enum phase phase);

struct json *model_status_to_json(const struct model_status *status);
int model_status_from_json(const struct json *json, struct model_status *status, struct err *err);
