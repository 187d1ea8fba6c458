/* Taking a model away: from the database, from memory, and if asked from the disk. */
#pragma once

#include "webgui/fleet/registry.h"
#include "webgui/http/http.h"

/* Answers once the model's processes are gone, and with `files` its folder too. */
void removal_begin(struct member *member, bool files, struct http_call *call);
/* Deletes the folder of a model that is not assigned, and answers. */
void removal_begin_files(const char *name, struct http_call *call);
/* Whether a model of this name is on its way out. */
bool removal_is_under_way(const char *name);
/* Forgets the removed members whose processes are gone. */
void removal_follow(void);
