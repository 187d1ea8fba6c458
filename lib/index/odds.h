/* Weighs the definitions that were found for a cursor against each other, by signs in their names
 * and in how those are used. */
#pragma once

#include "lib/index/expect.h"
#include "lib/index/names.h"

/* Fills in each one's signs, and replaces its chance. */
void odds_weigh(const struct window *window, const struct likely_names *names,
                struct expectation *expectation);
