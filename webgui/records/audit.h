/* The audit log: every administrative change and every login, kept for good. */
#pragma once

#include "webgui/http/caller.h"
#include "webgui/http/route.h"

/* `subject` may be NULL. */
void audit_add(const struct caller *caller, const char *action, const char *subject);

extern const struct route audit_routes[];
