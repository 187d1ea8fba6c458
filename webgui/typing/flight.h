/* A fill under way, which any number of requests may follow. Its results are recorded, so one that
 * joins late hears them all. It is cancelled when the last follower leaves. */
#pragma once

#include "webgui/queue/run.h"
#include "webgui/typing/memory.h"

/* Takes the note, with its `answer` set, when the flight has ended well. */
typedef void flight_landed_fn(struct note *note);

struct flight_plan {
    struct digest owner, request;
    struct note *note; /* may be NULL */
    flight_landed_fn *landed;
};

/* As queue_submit(), and takes the plan's note. */
struct run *flight_start(const char *model, struct task *task, struct flight_plan plan,
                         struct sink sink, struct err *err);
/* Follows the owner's flight for the same request, or returns NULL if there is none. */
struct run *flight_join(struct digest owner, struct digest request, struct sink sink);
/* A run that gives an answer which is already known, as each choice. */
struct run *flight_replay(const struct suggestion *answer, int n_choices, struct sink sink);
