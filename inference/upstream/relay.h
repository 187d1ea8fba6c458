/* The life of kennel-upstream: reach the other server, prove it with a test batch, and pass tasks
 * through it. One thread waits in one place, for the web process, the server and signals. */
#pragma once

#include "inference/upstream/child.h"
#include "inference/upstream/peft.h"
#include "inference/upstream/transfer.h"
#include "lib/engine/lexicon.h"
#include "lib/worker/client.h"

enum relay_end {
    RELAY_GOES_ON,
    RELAY_STOPPED, /* it was asked to */
    RELAY_FAILED,  /* `status` says why */
    RELAY_CHILD_ENDED,
};

struct relay {
    const char *data_dir, *model_name;
    struct load_settings settings; /* for an endpoint, only `parallel` */
    unsigned roles;
    struct wire wire;
    struct child child;
    struct card *card; /* of the child's model */
    bool fp8;
    struct peft_set adapters;
    struct worker_client *client;
    struct model_status status;
    enum relay_end end;

    int signal_fd;
    int event_fd; /* carries a pointer to each worker_event, from the thread that waits for them */
    struct list transfers;
    int64_t probe_ms;     /* when to look next whether an endpoint that was lost is back */
    int64_t typed_ms;     /* when the last completion came */
    int64_t measured_ms;  /* when the child's memory was */
    double tokens_per_ms; /* how fast vLLM read the test batch */
};

/* Each leaves `end` at RELAY_GOES_ON, or sets it. */
void relay_reach_child(struct relay *relay);
void relay_reach_endpoint(struct relay *relay);
void relay_run_test_batch(struct relay *relay);
/* Starts the transfers that may start, completions first. */
void relay_start_waiting(struct relay *relay);
/* Returns once `end` is set. */
void relay_serve(struct relay *relay);

/* Waits for anything to happen, and attends to transfers, signals and the child. */
void relay_wait(struct relay *relay, int timeout_ms);
void relay_enter_phase(struct relay *relay, enum phase phase, const char *detail);
void relay_fail(struct relay *relay, const struct err *err, const char *remedy);
/* For a request that has failed: whether its child has died or run out of memory. If so,
 * `end` is set, and the web process runs the request again or tells its client. */
bool relay_child_is_to_blame(struct relay *relay, const struct err *err);
