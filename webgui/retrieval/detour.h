/* A request that waits for its passages before it goes on to the typing layer. */
#pragma once

#include "webgui/retrieval/lookup.h"
#include "webgui/retrieval/retrieval.h"
#include "webgui/typing/typing.h"

struct detour {
    struct run run;
    struct lookup *lookup; /* until it is done */
    struct run *onward;    /* once the task has gone on, until its last result */
    char model[128];
    int context; /* the model's, or a cautious guess where that is not known */
    bool on_gpu;
    struct retrieval *retrieval;
    struct task task;
    struct sink sink;
};

/* Hands the task on, with `through` as its sink. A refusal arrives there as an ERROR, at once. The
 * model may have been removed, or been barred from the sources, during the look-up. */
void detour_go_on(struct detour *detour, struct sink through);
/* Cancels what is still under way. */
void detour_release(struct detour *detour);

/* Each takes what the detour holds. */
struct run *completion_retrieve(struct detour detour, const struct model *model, struct err *err);
struct run *chat_retrieve(struct detour detour, const struct model *model, struct err *err);
/* As retrieval_add_to_fill(), of a detour with no task. */
struct run *completion_measure(struct detour detour, struct task *task, loop_fn *done,
                               void *context);
