/* Which models a start serves: those added earlier, and those of its flags or else the defaults,
 * with a stand-in for a default that the hub refuses. */
#pragma once

#include "lib/card/catalogue.h"
#include "lib/plan/plan.h"

/* For each of `roles`, the largest default that is quick on the device and fits beside the others
 * with nothing given up; where none does, the smallest. Other roles get NULL. Pure. */
void default_choice(unsigned roles, const struct plan_budget *budget,
                    const struct catalogue_entry *chosen[N_ROLES]);

/* A web process that has resumed from a snapshot has its flags' models already. */
int defaults_start(bool is_resumed, struct err *err);
/* Has the defaults for these roles chosen, which takes a device report. */
void defaults_ask(unsigned roles);
/* A source has passages to embed. Asks once a start, if defaults are on and no model embeds. */
void defaults_want_embedder(void);
/* Assigns those, and hands roles to the stand-in and back. */
void defaults_follow(void);
