/* From a request for a run to what will be done, or to why it cannot be. It changes nothing. */
#pragma once

#include "webgui/tuning/run.h"

struct run_proposal {
    struct run_order order;
    int64_t train_bytes, held_out_bytes, budget_bytes;
    char note[256]; /* what was given up for the run to fit, or "" */
    bool has_fitting;
    struct run_settings fitting; /* where those asked for do not fit, and these do */
};

/* After a failure, *proposal holds what was settled until then. */
int run_propose(const struct json *body, struct run_proposal *proposal, struct err *err);
/* `refusal` may be NULL. */
struct json *run_proposal_to_json(const struct run_proposal *proposal, const struct err *refusal);
