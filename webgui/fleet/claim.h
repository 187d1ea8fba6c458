/* One model's claim on one machine's memory, and the settings that it can have in a given room.
 * Pure. */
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
    /* When more may be tried, though no report shows that memory has returned; 0 once a report has
     * shown the shortage, since one will then show its end too. */
    int64_t until_ms;
};

/* How hard its next load presses on the other models. */
enum approach {
    APPROACH_USUAL,
    APPROACH_SPARE,  /* it takes what is free, or stays out */
    APPROACH_MODEST, /* it takes what is free if that is enough, evicting nothing */
    APPROACH_LOWER,  /* as usual, after a lack of memory */
    APPROACH_ALONE,  /* after that at its smallest: the idle models leave, whatever the plan says */
};

/* Holds no pointer, so it copies by assignment. */
struct claim {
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

    bool wanted; /* it is to be loaded, if need be after it has left */
    enum approach approach;
    bool busy; /* requests run on it or wait for it */
    int64_t busy_since_ms, last_used_ms;
    int64_t roomy_since_ms; /* since when better settings would fit; 0 if they would not */
    int n_growths;          /* of late; each makes the next wait longer */
};

struct fit {
    struct plan plan;          /* where nothing fits, the smallest */
    struct plan_budget budget; /* what the plan was held against */
    struct err why;            /* where nothing fits: needed and free, or which GPU is missing */
};

/* Fails if a GPU that the claim needs is not in `room`. */
int claim_check_gpus(const struct claim *claim, const struct plan_budget *room, struct err *err);
/* Its plan in `room`, which has passed that check: no higher than its ceiling, on the same GPUs. */
int claim_fit(const struct claim *claim, const struct plan_budget *room, struct fit *out);
bool claim_gives_up_nothing(const struct claim *claim, const struct load_settings *settings,
                            const struct load_settings *against);
/* Whether `then` gives up nothing of its plan, and gains something. */
bool claim_does_better_with(const struct claim *claim, const struct load_settings *then);
/* Whether the plan has grown past the usual settings, into memory that was to spare. *usual is
 * then the plan without that, and else the plan itself. */
bool claim_has_grown(const struct claim *claim, const struct plan *plan, struct plan *usual);
/* What the plan gives up, against the usual settings; returns how many notes. */
size_t claim_costs(const struct claim *claim, const struct plan *plan,
                   struct plan_note notes[PLAN_MAX_NOTES]);
/* The next settings below the claim's plan that need less of the memory that ran out. Returns
 * false at the bottom of the ladder. */
bool claim_step_down(const struct claim *claim, bool on_gpu, struct load_settings *lower);

/* Takes the plan's bytes from each device, down to 0. */
void budget_subtract(struct plan_budget *budget, const struct plan *plan);
/* What the budget has on the device with this id. */
int64_t budget_on_device(const struct plan_budget *budget, const char *id);
/* The part of `plan` on the device with this id, or NULL. */
const struct device_plan *plan_on_device(const struct plan *plan, const char *id);
