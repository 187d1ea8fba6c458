/* What only the admin UI needs: its files, live updates, logs, diagnostics and the playground. */
#pragma once

#include "webgui/http/route.h"

extern const struct route asset_routes[];
extern const struct route stream_routes[];
extern const struct route diagnostics_routes[];
extern const struct route playground_routes[];
extern const struct route evaluation_routes[];
