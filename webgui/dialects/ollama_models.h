/* How Ollama describes models. Zed parses these by type, so no field is left out or null. */
#pragma once

#include "webgui/fleet/fleet.h"
#include "webgui/http/caller.h"

/* What the caller may use, whatever its phase, or else the models of those that are in memory. */
struct json *ollama_models(const struct caller *caller, bool only_running) NEVER_NULL;
struct json *ollama_show(const struct model *model) NEVER_NULL;
