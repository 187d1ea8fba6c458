/* Work on indexes, off the loop's thread. Each lane runs two errands at a time, in order, so no
 * number of searches keeps a completion waiting. */
#pragma once

#include "webgui/core/loop.h"

enum errand_lane { LANE_COMPLETION, LANE_SEARCH, N_LANES };

/* It lies inside its owner, which fills in the functions. */
struct errand {
    void (*work)(struct errand *errand);    /* on a helper thread */
    void (*done)(struct errand *errand);    /* on the loop's, unless it was cancelled */
    void (*release)(struct errand *errand); /* on the loop's, last, in any case */

    struct link link;
    enum errand_lane lane;
    bool begun, cancelled;
};

void errand_start(struct errand *errand, enum errand_lane lane);
/* One that has not begun never does. Not for an errand whose `done` has been called. */
void errand_cancel(struct errand *errand);
