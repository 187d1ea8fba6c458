/* For callers that have yet to include registry.h instead. */
#pragma once

#include "webgui/adapters/registry.h"
#include "webgui/fleet/fleet.h"

#define adapters_choose(model, wanted, ...) adapters_pick((model)->name, wanted, NULL, __VA_ARGS__)

extern const struct route score_routes[];
