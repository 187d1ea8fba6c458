/* Usage by day, user, model and language: counts and times, never code. */
#pragma once

#include "lib/worker/result.h"
#include "webgui/http/caller.h"
#include "webgui/http/route.h"

enum usage_outcome {
    USAGE_ANSWERED,
    USAGE_CANCELLED,
    USAGE_FAILED,
    USAGE_REFUSED, /* for something that its caller did, before any model was asked */
    N_USAGE_OUTCOMES
};

/* A request that has ended. Only an answered one has times. */
struct usage_record {
    const char *id, *user, *model;
    const char *language; /* as language_name() gives it */
    const char *kind;     /* "completion", "chat" or "embedding" */
    enum usage_outcome outcome;
    struct task_usage tokens;
    double first_token_ms, total_ms;
    /* As acceptance.h judges: it made a new suggestion, and its text had the last one in it. */
    bool offered, kept_last;
};

void usage_add(const struct usage_record *record);

enum suggestion_event { SUGGESTION_SHOWN, SUGGESTION_ACCEPTED };

/* A plugin's report on one of this caller's recent completions. Any other id is ignored, and so is
 * a repeated report. */
void usage_add_suggestion(const struct caller *caller, const char *id, enum suggestion_event event);
/* A plugin's own count of accepted suggestions, where it names none (Refact). */
void usage_add_accepted(const struct caller *caller, const char *model, const char *language,
                        int64_t count);

/* Hands what has been counted to the database. */
void usage_flush(void);

extern const struct route usage_routes[];
