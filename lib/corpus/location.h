/* Where a source's code comes from, as people type it. */
#pragma once

#include "lib/common/json.h"

/* Sets the settings' "kind" and "location". `typed` is a git URL, a file:// URL, or a path on this
 * machine that is absolute or begins with ~/; or NULL for an upload. */
int location_resolve(const char *typed, struct json *settings, struct err *err);
/* Whether two resolved locations are one, however each is spelled. */
bool location_is_same(const char *a, const char *b);
/* The last part of a location or a file's name, less its extensions, in the letters that a name may
 * have. It is "source" if none is left. */
void location_stem(const char *location, char *stem, size_t size);

/* Whether the folder is git's own store, with no files checked out. */
bool is_bare_repository(const char *folder);
