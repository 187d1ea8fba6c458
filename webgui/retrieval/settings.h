/* What the operator has chosen about retrieval, and the budgets that follow. */
#pragma once

#include "webgui/fleet/fleet.h"

struct retrieval_settings {
    bool for_completions; /* KENNEL_RETRIEVAL */
    int64_t fill_tokens;  /* KENNEL_RETRIEVAL_TOKENS; 0 goes by the device */
    int64_t wait_ms;      /* KENNEL_RETRIEVAL_WAIT: how long a look-up may hold a keystroke */
    int64_t pause_ms;     /* KENNEL_RETRIEVAL_PAUSE: after this, a user has stopped typing */
};

/* Read-only once retrieval_start() has returned. */
extern struct retrieval_settings retrieval_settings;

/* The model's, or a cautious guess where that is not known. */
int retrieval_context(const struct model *model);
/* The most tokens of passages for one completion, and for one message of a chat. */
int retrieval_fill_budget(const struct model *model);
int retrieval_chat_budget(const struct model *model);
