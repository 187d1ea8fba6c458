/* Assigning a model, changing it and taking it away. */
#pragma once

#include "webgui/fleet/registry.h"

/* The name must be new. The model is then fetched and loaded. */
struct member *member_add(const struct assignment *assignment, struct err *err);
/* Fails its requests and stops its processes. */
void member_remove(struct member *member);
/* For a removed member whose processes are gone. */
void member_free(struct member *member);

/* Call it when the assignment, the default roles or the card have changed. Where that needs a
 * reload, the model starts over. */
void member_derive(struct member *member);
void claim_configure(struct claim *claim, const struct model_options *options, unsigned roles);
/* Stores an endpoint's key, or with "" removes it, and has the worker start again. */
int member_set_key(struct member *member, const char *key, struct err *err);

/* Each goes to all of its replicas. */
void member_demand(struct member *member);
void member_retry(struct member *member);
/* Retries a failed model if the user's file has changed, or an endpoint may be asked again. Looks
 * at most once a second. */
void member_retry_if_changed(struct member *member);
