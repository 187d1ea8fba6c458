/* Asking drivers about GPUs. A driver may crash or hang, so each is asked in a child process. */
#pragma once

#include "lib/plan/devices.h"

/* Adds to the report. A failure goes into its gpu_error or engine_error. */
typedef void probe_fn(struct device_report *report);

/* Runs `probe` in a child and takes its result. If the child dies or outlasts the time-out, the
 * report is left as it was, and the failure names `what` was asked. */
int probe_apart(probe_fn *probe, const char *what, int64_t timeout_ms, struct device_report *report,
                struct err *err);

/* NVIDIA's GPUs, within CUDA_VISIBLE_DEVICES where that is set. No driver is no failure. */
void probe_nvidia(struct device_report *report);
/* Loads the engine: its version, which of the report's GPUs it can drive, and any that it adds. */
void probe_engine(struct device_report *report);

/* Declares `name` as that function of an opened library, with the type that its header gives. Where
 * the header renames it to a later version, so does this. */
#define LIBRARY_FUNCTION(name) __typeof__(name) *name // NOLINT(bugprone-macro-parentheses)
#define LIBRARY_LOOK_UP(table, library, name) ((table).name = dlsym((library), NAME_OF(name)))
#define NAME_OF(name) #name
