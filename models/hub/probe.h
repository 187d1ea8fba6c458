/* Whether the hub would serve a model, for `kennel doctor`. */
#pragma once

#include "lib/common/json.h"

/* Asks once for the source's files, with the settings of a pull, and writes nothing. Returns
 * {"endpoint", "ok"}, and for a failure also "code" and "message". */
struct json *hub_probe(const char *data_dir, const char *source_text) NEVER_NULL;
