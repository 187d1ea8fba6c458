#include "webgui/fleet/default_choice.h"

#include "webgui/fleet/tenant.h"

#define MILLION INT64_C(1000000)

/* The parameters a token that one core computes quickly enough. A completion races the next
 * keystroke, and a chat only the reader. */
static const int64_t parameters_a_core[N_ROLES] = {
    [ROLE_COMPLETION] = 125 * MILLION, [ROLE_CHAT] = 450 * MILLION};
/* Past this many cores, memory bandwidth sets the speed. */
#define MAX_USEFUL_CORES 16

static bool suits(const struct catalogue_entry *entry, enum role role,
                  const struct plan_budget *offered, struct plan *plan)
{
    struct plan_goal goal = {.completion = role == ROLE_COMPLETION, .chat = role == ROLE_CHAT};
    struct plan_budget budget = plan_choose_gpus(&entry->shape, &goal, offered);
    struct load_settings wanted = plan_wanted(&entry->shape, &goal, &budget);
    struct plan_note notes[PLAN_MAX_NOTES];
    struct err err;
    bool whole = plan_fit(&entry->shape, &goal, &budget, plan, &err) == 0 &&
                 plan_compare(&entry->shape, &wanted, &plan->settings, notes) == 0;
    int64_t quick_up_to = parameters_a_core[role] * MIN(budget.cores, MAX_USEFUL_CORES);
    return whole && (budget.n_gpus > 0 || entry->n_active_parameters <= quick_up_to);
}

static const struct catalogue_entry *choose(enum role role, const struct plan_budget *budget)
{
    size_t count;
    const struct catalogue_entry *entries = catalogue_entries(&count), *best = NULL, *least = NULL;
    for (const struct catalogue_entry *entry = entries; entry < entries + count; entry++) {
        struct plan plan;
        if (!(entry->default_for & ROLE_BIT(role)))
            continue;
        if (!least || entry->shape.weight_bytes < least->shape.weight_bytes)
            least = entry;
        if ((!best || entry->shape.weight_bytes > best->shape.weight_bytes) &&
            suits(entry, role, budget, &plan))
            best = entry;
    }
    return best ? best : least;
}

void default_choice(unsigned roles, const struct plan_budget *budget,
                    const struct catalogue_entry *chosen[N_ROLES])
{
    memset(chosen, 0, N_ROLES * sizeof *chosen);
    struct plan_budget share = *budget, rest = *budget;
    /* Completion leaves at least half of each device to chat. */
    if (roles & ROLE_BIT(ROLE_CHAT)) {
        share.host_bytes /= 2;
        for (int g = 0; g < share.n_gpus; g++)
            share.gpus[g].bytes /= 2;
    }
    if (roles & ROLE_BIT(ROLE_COMPLETION))
        chosen[ROLE_COMPLETION] = choose(ROLE_COMPLETION, &share);
    if (chosen[ROLE_COMPLETION]) {
        struct plan plan;
        suits(chosen[ROLE_COMPLETION], ROLE_COMPLETION, &share, &plan);
        budget_subtract(&rest, &plan);
    }
    if (roles & ROLE_BIT(ROLE_CHAT))
        chosen[ROLE_CHAT] = choose(ROLE_CHAT, &rest);
}
