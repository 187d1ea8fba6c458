/* An error's message as its cause and its remedy, for a status that shows the two apart. */
#pragma once

#include "lib/common/err.h"

/* What follows the last "; ", or "". It points into the message. */
const char *remedy_of(const struct err *err) NEVER_NULL;
/* Copies what precedes that, cut to fit. */
void remedy_copy_cause(const struct err *err, char *cause, size_t size);
