/* Fine-tuning, as the web process leads it: sources are scanned, and runs are trained and judged,
 * by jobs that one step derives from what the admin has asked for. */
#pragma once

#include "webgui/http/route.h"
#include "webgui/jobs/step.h"

/* Reads the sources and the runs, and takes up what was under way. After fleet_start(). */
int tuning_start(struct err *err);
/* Adds "sources" and "runs". */
void tuning_add_status(struct json *status);

#define tuning_step_soon jobs_step_soon
#define tuning_step_within jobs_step_within

extern const struct route source_routes[];
extern const struct route run_routes[];
