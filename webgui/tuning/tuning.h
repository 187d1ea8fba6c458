/* Fine-tuning, as the web process leads it: sources are scanned, and runs are trained and judged,
 * by jobs that one step derives from what the admin has asked for. */
#pragma once

#include "webgui/http/route.h"

/* Reads the sources and the runs, and takes up what was under way. After fleet_start(). */
int tuning_start(struct err *err);
/* Adds "sources" and "runs". */
void tuning_add_status(struct json *status);

/* Steps once the present callbacks have returned, or within that time. A step forgets earlier
 * wishes, so whatever still waits asks again. With nothing under way, no timer runs. */
void tuning_step_soon(void);
void tuning_step_within(int64_t delay_ms);

extern const struct route source_routes[];
extern const struct route run_routes[];
