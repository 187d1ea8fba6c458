/* What differs for a model that kennel-upstream serves. An endpoint's model has no files and no
 * plan: it gets a made-up card, and starts without placement. */
#pragma once

#include "webgui/fleet/member.h"

bool member_is_endpoint(const struct member *member);

/* Sets the member's engine, and makes up an endpoint's card. */
void upstream_derive(struct member *member);
/* Refuses a source or an engine under which every request for that name would fail. */
int upstream_check_engine(const char *model, enum model_source_kind kind, enum engine wanted,
                          struct err *err);
/* Adds what kennel-upstream needs beyond kennel-infer's arguments. */
void upstream_add_arguments(const struct member *member, struct json *arguments);
/* Starts the worker of an endpoint that is wanted. */
void upstream_follow(struct member *member);
/* Takes a status of its worker, before that replaces member->reported. */
void upstream_note_report(struct member *member, const struct model_status *status);
/* Has a failed endpoint tried again, later each time. False if its failure is no news. */
bool upstream_note_failure(struct member *member, const struct verdict *verdict);
/* Whether a request is a reason to try a failed endpoint now, before its time. */
bool upstream_may_retry_early(const struct member *member);

/* Stores an endpoint's key, or with "" removes it, and has the worker start again. */
int upstream_set_key(struct member *member, const char *key, struct err *err);
/* Adds "engine" and "endpoint" to one of status.models[]. */
void upstream_add_json(const struct member *member, struct json *json);
/* A sentence on the choice of its engine, or NULL. */
const char *upstream_engine_note(const struct member *member);
