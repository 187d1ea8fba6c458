/* One model as placement sees it, and the settings that it can have in a given room. Pure. */
#pragma once

#include "lib/plan/plan.h"

struct gpu_choice {
    bool cpu_only;
    int count; /* with none, and not cpu_only, placement chooses */
    char ids[MAX_GPUS][64];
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
    bool weightless;         /* an endpoint holds its memory, so placement passes it over */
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

struct fit {
    struct plan plan;          /* where nothing fits, the smallest */
    struct plan_budget budget; /* what the plan was held against */
    struct err why;            /* where nothing fits: needed and free, or which GPU is missing */
};

/* Fails if a GPU that the tenant needs is not in `room`. */
int tenant_check_gpus(const struct tenant *tenant, const struct plan_budget *room, struct err *err);
/* Its plan in `room`, which has passed that check: no higher than its ceiling, on the same GPUs. */
int tenant_fit(const struct tenant *tenant, const struct plan_budget *room, struct fit *out);
bool tenant_gives_up_nothing(const struct tenant *tenant, const struct load_settings *settings,
                             const struct load_settings *against);
/* Whether, with no ceiling and that share of the room unused, it would gain and lose nothing. */
bool tenant_does_better_in(const struct tenant *tenant, struct plan_budget room,
                           int margin_percent);
/* What the plan gives up, against a host with memory to spare; returns how many notes. */
size_t tenant_costs(const struct tenant *tenant, const struct plan *plan,
                    struct plan_note notes[PLAN_MAX_NOTES]);
/* The next settings below the tenant's plan that need less of the memory that ran out. Returns
 * false at the bottom of the ladder. */
bool tenant_step_down(const struct tenant *tenant, bool on_gpu, struct load_settings *lower);

/* Takes the plan's bytes from each device, down to 0. */
void budget_subtract(struct plan_budget *budget, const struct plan *plan);
/* The part of `plan` on the device with this id, or NULL. */
const struct device_plan *plan_on_device(const struct plan *plan, const char *id);
