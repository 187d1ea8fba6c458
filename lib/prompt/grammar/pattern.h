/* GBNF for the JSON strings that match a schema's "pattern", a regular expression of ECMAScript. */
#pragma once

#include "lib/common/buf.h"

#define PATTERN_MAX_BYTES 4096

/* Appends an expression for what stands between the quotes: `least` to `most` characters, where -1
 * is no limit. It uses the rule `char`. Gives NULL, and adds the size of its repeats to *n_repeats;
 * or else appends nothing, and gives what the pattern has that cannot be enforced. */
const char *pattern_add(struct buf *out, const char *pattern, int64_t least, int64_t most,
                        size_t *n_repeats);
