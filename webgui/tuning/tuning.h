/* Fine-tuning, as the web process leads it: runs, their adapters, and what ties both to the sources
 * that they were made from. */
#pragma once

#include "webgui/http/route.h"

/* Reads the runs, and takes up what was under way. After fleet_start(). */
int tuning_start(struct err *err);
/* Adds "sources", "runs" and "evaluations". */
void tuning_add_status(struct json *status);

extern const struct route run_routes[], adapter_routes[];
