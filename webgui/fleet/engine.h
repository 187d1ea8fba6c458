/* What differs between the engines: how each is planned, started and probed, and how its failures
 * are read. A new one is a name in lib/card/engine.h, a row in engine.c, and a file with that row's
 * functions, such as engine_endpoint.c. */
#pragma once

#include "webgui/fleet/engine_kind.h"

const struct engine_kind *engine_of(const struct member *member) NEVER_NULL;
/* The engine that its options, its card and its adapters call for. */
enum engine engine_for(const struct member *member);
/* A sentence on that choice, or NULL. */
const char *engine_note(const struct member *member);
/* ERR_CONFLICT for a model whose engine applies no adapters. */
int engine_check_takes_adapters(const struct model *model, struct err *err);
/* Refuses a source or an engine under which every request for that name would fail. */
int engine_check_change(const char *model, enum model_source_kind kind, enum engine wanted,
                        struct err *err);
