/* How Ollama describes models. Zed parses these by type, so no field is left out or null. */
#pragma once

#include "webgui/fleet/fleet.h"
#include "webgui/http/caller.h"

/* Every assigned model, whatever its phase. */
struct json *ollama_tags(const struct caller *caller) NEVER_NULL;
/* Those in memory. */
struct json *ollama_running(void) NEVER_NULL;
struct json *ollama_show(const struct model *model) NEVER_NULL;
