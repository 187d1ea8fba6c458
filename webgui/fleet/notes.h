/* What a replica lacks or has given up, and what to do about its trouble. */
#pragma once

#include "webgui/fleet/registry.h"

bool replica_is_degraded(const struct replica *replica);
/* Appends a sentence on what each step down costs, and returns the list. */
struct json *replica_costs(const struct replica *replica, struct json *notes);
/* Those, after what its model lacks on any host: it is a stand-in, or has no FIM. */
struct json *replica_notes(const struct replica *replica);
/* Adds "remedy", a sentence, and "action", a call of the admin API that carries it out: {"label",
 * "method", "path", "body"}. Each may be null. */
void replica_add_remedy(const struct replica *replica, struct json *object);
/* Adds a note if the goal's context is more than the model has. */
void note_cut_context(const struct model_shape *shape, const struct plan_goal *goal,
                      struct json *notes);
