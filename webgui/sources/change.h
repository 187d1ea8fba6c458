/* Adding and changing sources, for the admin API and for forges. */
#pragma once

#include "webgui/sources/source.h"

/* Changes the source as the admin API's body says, or with NULL adds one. The caller saves it. */
struct source *source_put(struct source *source, const struct json *body, const struct caller *by,
                          struct err *err);
/* An absent "refresh_every_ms" leaves *every_ms as it is. */
int source_read_refresh(const struct json *body, int64_t *every_ms, struct err *err);
