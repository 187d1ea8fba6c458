/* The names and patterns of aliases. Pure. Case is ignored, and * stands for any text. */
#pragma once

#include "lib/common/err.h"

#define ALIAS_MAX_NAME_BYTES 100

/* A model's name, which may also hold "*", "/" and "@". */
int alias_name_check(const char *name, struct err *err);
bool alias_is_pattern(const char *name);
bool alias_matches(const char *pattern, const char *name);
/* Of two patterns that match, whether `a` wins: it has more literal bytes, or else sorts first. */
bool alias_is_closer(const char *a, const char *b);
