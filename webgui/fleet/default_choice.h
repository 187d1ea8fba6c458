/* Which catalogue models suit a host that was given none. Pure. */
#pragma once

#include "lib/card/catalogue.h"
#include "lib/plan/plan.h"

/* For each of `roles`, the largest default that is quick on the device and fits beside the others
 * with nothing given up; where none does, the smallest. Other roles get NULL. */
void default_choice(unsigned roles, const struct plan_budget *budget,
                    const struct catalogue_entry *chosen[N_ROLES]);
