/* What people are told of a model: its phase, a sentence, its notes, and what to do about it. */
#pragma once

#include "webgui/fleet/member.h"

/* Brings member->model up to date. */
void member_describe(struct member *member);
/* Why it is not answering, as an error for a client. */
void member_explain(const struct member *member, struct err *err);
bool member_is_ready(const struct member *member);
/* 0 for a model that is serving, idle or failed. */
int64_t member_since_progress_ms(const struct member *member);
bool member_is_degraded(const struct member *member);
/* A list of sentences: stand-in, no FIM, and what each step down costs. */
struct json *member_notes(const struct member *member);
/* Adds "remedy", a sentence, and "action", a call of the admin API that carries it out: {"label",
 * "method", "path", "body"}. Each may be null. */
void member_add_remedy(const struct member *member, struct json *object);
/* One of status.models[]. */
struct json *member_to_json(const struct member *member);
/* Takes another engine's last error out of that, since it may quote somebody's request. */
void member_withhold_quotes(const struct member *member, struct json *json);
/* "a, b" for a set of placement's tenants, which are the members in order; the caller frees it. */
char *member_names(uint64_t tenants);
