/* The server's own machine as a host: its devices, its workers' job files, and a training run's
 * memory beside the models'. */
#pragma once

#include "webgui/fleet/placement.h"

/* Makes it the first host. */
void hardware_start(int threads);
/* Takes in run/devices.json, which has changed. */
void hardware_read(void);
/* Whether the devices are known. Where kennel-devices gives no report, the CPU alone is assumed. */
bool hardware_is_known(void);
const struct device_report *hardware_report(void);
const struct capacity *hardware_capacity(void);
/* --threads, or 0. */
int hardware_threads(void);
/* Turns indices into ids, which last. Fails for a GPU that is not there, unless `kept` has it. */
int hardware_resolve_gpus(struct gpu_choice *gpus, const struct gpu_choice *kept, struct err *err);

/* For a training run. `device` is CPU_DEVICE_ID or a GPU's id. */

/* The most that a run could have: with no other program there, and every unpinned model gone. */
int64_t hardware_most_room(const char *device);
/* The same beside the other programs that are there now. */
int64_t hardware_likely_room(const char *device);
/* Whether that much is free now. If not, *why says what is awaited, and the models make way. Ask
 * again until it is. No model grows into that room until hardware_stop_waiting(). */
bool hardware_make_room(const char *device, int64_t bytes, const char *run, struct err *why);
void hardware_stop_waiting(void);
/* Keeps that memory from the models, and the process's use then does not count as another
 * program's. A later call replaces this one, and 0 bytes ends it. */
void hardware_reserve(const char *device, int64_t bytes, int pid);
