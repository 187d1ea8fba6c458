/* GBNF for the numbers between a schema's bounds. */
#pragma once

#include "lib/common/json.h"

bool number_range_is_bounded(const struct json *schema);
/* Appends an expression for numbers of up to 15 digits within the bounds. Fractions lie between two
 * whole numbers that the bounds both reach. False, with nothing appended, if that leaves none. */
bool number_range_add(struct buf *out, const struct json *schema, bool with_fractions);
