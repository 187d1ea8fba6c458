/* What people are told of a model and its replicas: the phase, and a sentence. */
#pragma once

#include "webgui/fleet/registry.h"

/* Bring replica->status, and member->model, up to date. */
void replica_describe(struct replica *replica);
void member_describe(struct member *member);
/* The replica whose standing is told as the model's. */
const struct replica *member_speaker(const struct member *member) NEVER_NULL;

/* One sentence, which the caller frees. The replica's leaves out its subject and verb. */
char *member_message(const struct member *member);
char *replica_message(const struct replica *replica);
/* Why it is not answering, as an error for a client. */
void member_explain(const struct member *member, struct err *err);
bool member_is_ready(const struct member *member);
bool member_has_served(const struct member *member);
/* Whether it has had nowhere to run for so long that requests are refused instead of kept waiting.
 * If not yet, wakes the fleet then. */
bool member_is_stuck(const struct member *member);

/* What went wrong on its way to serving, or NULL. */
const char *replica_trouble(const struct replica *replica);
/* Whether its requests fail, and not only because it is on its way. */
bool member_is_down(const struct member *member);
