/* A request that waits for its passages before it goes on to the typing layer. */
#pragma once

#include "webgui/retrieval/reach.h"
#include "webgui/retrieval/retrieval.h"

struct detour {
    struct run run;
    struct run *onward; /* once the task has gone on, until its last result */
    struct caller caller;
    char model[128];
    struct retrieval *retrieval;
    struct task task;
    struct sink sink;
};

/* Hands the task on, with `through` as its sink. A refusal arrives there as an ERROR, at once. */
void detour_go_on(struct detour *detour, struct sink through);
/* Cancels what is still under way. */
void detour_release(struct detour *detour);

/* Each takes what the detour and the reach hold. */
struct run *completion_retrieve(const struct detour *detour, const struct model *model,
                                struct reach *reach, struct err *err);
struct run *chat_retrieve(const struct detour *detour, const struct model *model,
                          struct reach *reach, struct err *err);
