/* The adapters and activations tables, as they are kept in memory. For this folder alone. */
#pragma once

#include "webgui/adapters/adapters.h"

/* Each takes a row that has just been inserted, or deleted. */
void registry_add(const struct json *row);
void registry_remove(const struct json *row);
void registry_add_activation(const struct json *row);
void registry_remove_activation(const struct json *row);
