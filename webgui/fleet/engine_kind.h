/* One row of the table of engines. Any function may be NULL. */
#pragma once

#include "webgui/fleet/registry.h"

struct engine_kind {
    const char *job_template;
    const char *process; /* begins a sentence on its end: "its worker" */
    /* What computes behind kennel-upstream, which is then given --options; NULL for Kennel's own
     * worker. */
    const char *server;

    /* Amends member->claim, and the card, to what the engine needs. */
    void (*plan)(struct member *member);
    /* Adds to the --options of its job. */
    void (*add_options)(const struct member *member, struct json *options);
    /* Takes in what its worker's probe has found, each time that it reports as serving. */
    void (*take_probe)(struct member *member, const struct model_status *status);
    /* Corrects the common reading of its process's end. */
    void (*read_end)(struct job_end *end);
    /* After a failure: may set replica->retry_at_ms. False if the failure is no news. */
    bool (*note_failure)(struct replica *replica);
    bool takes_adapters; /* and scores text, by which they are judged */
    bool runs_on_hosts;
};

extern const struct engine_kind endpoint_engine, vllm_engine;

bool engine_vllm_has_weights(const struct card *card);
/* Whether `auto` should choose it, by the card or else by the catalogue. */
bool engine_vllm_suits(const struct member *member);
