/* What to load, evict, step down or step up, and when. Everything here is pure: times are passed
 * in, on the monotonic clock. docs/memory.md gives the rules. */
#pragma once

#include "lib/plan/plan.h"

/* A set of tenants is one bit each of a uint64_t. */
#define MAX_TENANTS 64
#define TENANT_BIT(index) (UINT64_C(1) << (index))
#define NEVER INT64_MAX
/* How long a request waits for a busy model's memory before its own model is loaded smaller. */
#define PLACEMENT_PATIENCE_MS 5000

struct gpu_choice {
    bool cpu_only;
    int count; /* with none, and not cpu_only, placement chooses */
    char ids[MAX_GPUS][64];
};

/* Both budgets list the same GPUs in the same order. */
struct capacity {
    struct plan_budget limit;  /* what Kennel could have if no other program ran */
    struct plan_budget usable; /* what it can have now, the use of its own workers included */
    int n_offered_gpus; /* the first so many; the rest are integrated, and used only when named */
};

enum residence {
    RESIDENCE_OUT,
    RESIDENCE_LOADING,
    RESIDENCE_SERVING,
    RESIDENCE_LEAVING, /* told to stop, and not yet reaped */
};

/* The most that a model may have since it ran out of memory. */
struct ceiling {
    bool set;
    struct load_settings settings;
    int64_t until_ms; /* when more may be tried, though no report shows that memory has returned */
};

/* Holds no pointer, so it copies by assignment. */
struct tenant {
    struct model_shape shape;
    struct plan_goal goal;
    struct gpu_choice gpus;
    int n_offered_gpus; /* as in the capacity */
    bool needs_gpu;     /* it has run on one, so a host that shows none has lost it */
    bool pinned;
    int64_t idle_timeout_ms; /* 0 for none */

    enum residence residence;
    struct plan plan; /* what it holds, unless it is out */
    struct ceiling ceiling;

    bool wanted;  /* it is to be loaded */
    bool modest;  /* ...with what is free if that is enough, evicting nothing */
    bool crowded; /* ...after the idle models have left, whatever the plan says */
    bool busy;    /* requests run on it or wait for it */
    int64_t busy_since_ms, last_used_ms;
    int64_t roomy_since_ms; /* since when better settings would fit; 0 if they would not */
};

enum move {
    MOVE_NONE,
    MOVE_LOAD,    /* with `plan` */
    MOVE_EVICT,   /* to make room for the tenant in `others` */
    MOVE_EXPIRE,  /* it has been idle for its time-out */
    MOVE_STEP_UP, /* reload it without its ceiling */

    MOVE_AWAIT_EXIT,   /* until `others` are reaped; it will then have `plan` */
    MOVE_AWAIT_IDLE,   /* until some of `others` are no longer busy or loading */
    MOVE_AWAIT_DEVICE, /* other programs hold the memory */

    MOVE_REFUSE_SIZE,   /* it would not fit an empty device */
    MOVE_REFUSE_PINNED, /* it does not fit beside `others`, which are pinned */
    MOVE_REFUSE_GPU,    /* a GPU that it needs is missing */
};

struct decision {
    enum move move;
    struct plan plan;          /* where nothing fits, the smallest */
    struct plan_budget budget; /* what the plan was held against */
    uint64_t others;
    struct err why; /* for the refusals and MOVE_AWAIT_DEVICE: needed and free, or which GPU */

    /* What the tenant's fields of the same meaning are to be at the next call. */
    int64_t roomy_since_ms, ceiling_until_ms;
};

struct placement {
    const struct tenant *tenants;
    size_t count;
    const struct capacity *capacity;
    int64_t now_ms;
    int64_t step_up_after_ms; /* how long memory must be back, and the model idle */
};

/* Fills one decision a tenant. Returns when to decide again if nothing changes, or NEVER. */
int64_t placement_decide(const struct placement *placement, struct decision *decisions);

bool move_is_refusal(enum move move);
/* Takes the plan's bytes from each device, down to 0. */
void budget_subtract(struct plan_budget *budget, const struct plan *plan);
/* The part of `plan` on the device with this id, or NULL. */
const struct device_plan *plan_on_device(const struct plan *plan, const char *id);
/* What the plan gives up, against a host with memory to spare; returns how many notes. */
size_t placement_costs(const struct tenant *tenant, const struct plan *plan,
                       struct plan_note notes[PLAN_MAX_NOTES]);
/* The next settings below the tenant's plan that need less of the memory that ran out. Returns
 * false at the bottom of the ladder. */
bool placement_step_down(const struct tenant *tenant, bool on_gpu, struct load_settings *lower);
