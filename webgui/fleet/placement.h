/* What to load, evict, shrink or step up, and when. Everything here is pure: times are passed
 * in, on the monotonic clock. docs/memory.md gives the rules. */
#pragma once

#include "webgui/fleet/claim.h"

/* A set of claims is one bit each of a uint64_t. */
#define MAX_CLAIMS 64
#define CLAIM_BIT(index) (UINT64_C(1) << (index))
#define NEVER INT64_MAX
/* How long a request waits for a busy model's memory before its own model is loaded smaller. */
#define PLACEMENT_PATIENCE_MS 5000

/* Both budgets list the same GPUs in the same order. */
struct capacity {
    struct plan_budget limit;  /* what Kennel could have if no other program ran */
    struct plan_budget usable; /* what it can have now, the use of its own workers included */
    int n_offered_gpus;  /* the first so many; the rest are integrated, and used only when named */
    struct plan awaited; /* what a training run is about to take, so that no model grows into it */
};

enum move {
    MOVE_NONE,
    MOVE_LOAD,    /* with `fit.plan` */
    MOVE_EVICT,   /* to make room for the claim in `others` */
    MOVE_EXPIRE,  /* it has been idle for its time-out */
    MOVE_SHRINK,  /* reload it, giving what it has grown into to the claim in `others` */
    MOVE_STEP_UP, /* reload it without its ceiling, or to grow */

    MOVE_AWAIT_EXIT,   /* until `others` are reaped; it will then have `fit.plan` */
    MOVE_AWAIT_IDLE,   /* until some of `others` are no longer busy or loading */
    MOVE_AWAIT_ROOM,   /* it is a spare copy, and worth no eviction */
    MOVE_AWAIT_DEVICE, /* other programs hold the memory */

    MOVE_REFUSE_SIZE,   /* it would not fit an empty device */
    MOVE_REFUSE_PINNED, /* it does not fit beside `others`, which are pinned */
    MOVE_REFUSE_GPU,    /* a GPU that it needs is missing */
};

struct decision {
    enum move move;
    struct fit fit;
    uint64_t others;

    /* What the claim's fields of the same meaning are to be at the next call. */
    int64_t roomy_since_ms, ceiling_until_ms;
};

struct placement {
    const struct claim *claims;
    size_t count;
    const struct capacity *capacity;
    int64_t now_ms;
    int64_t step_up_after_ms; /* how long memory must be back */
};

/* Fills one decision a claim. Returns when to decide again if nothing changes, or NEVER. */
int64_t placement_decide(const struct placement *placement, struct decision *decisions);

bool move_is_refusal(enum move move);
