/* The audiences of models and adapters, by name. One outlives its model, so that removing a model
 * and adding it again does not open it. */
#pragma once

#include "webgui/http/caller.h"
#include "webgui/http/route.h"

enum grant_kind { GRANT_MODEL, GRANT_ADAPTER, N_GRANT_KINDS };

/* `exists` tells a name of that kind from a slip of the finger. */
int grants_start(bool (*exists)(enum grant_kind kind, const char *name), struct err *err);
bool grants_admit(enum grant_kind kind, const char *name, const struct caller *caller);

extern const struct route grant_routes[];
