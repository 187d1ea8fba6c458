/* The host's devices, and how much of each Kennel may plan with. */
#pragma once

#include "webgui/fleet/placement.h"

/* Takes in run/devices.json, which has changed. */
void hardware_read(void);
/* Whether the devices are known. Where kennel-devices gives no report, the CPU alone is assumed. */
bool hardware_is_known(void);
/* Whether the report is recent enough to load by. If not, it asks for another, and gives up waiting
 * for that after a moment. */
bool hardware_is_fresh(void);
/* Says that a worker's memory has been freed, which outdates the report. */
void hardware_note_exit(void);
void hardware_refresh(void);

const struct device_report *hardware_report(void);
const struct capacity *hardware_capacity(void);
/* Keeps memory from the models for one process of Kennel's that is not a worker, whose use then
 * does not count as another program's. A later call replaces this one, and 0 bytes ends it. */
void hardware_reserve(const char *device_id, int64_t bytes, int pid);
/* Turns indices into ids, which last. Fails for a GPU that is not there, unless `kept` has it. */
int hardware_resolve_gpus(struct gpu_choice *gpus, const struct gpu_choice *kept, struct err *err);
/* The report's devices, each with its memory by model, other processes and free. */
struct json *hardware_to_json(void);

/* A training run's memory, beside the models'. `device` is CPU_DEVICE_ID or a GPU's id. */

/* The most that a run could have: with no other program there, and every unpinned model gone. */
int64_t hardware_most_room(const char *device);
/* The same beside the other programs that are there now. */
int64_t hardware_likely_room(const char *device);
/* Whether that much is free now. If not, *why says what is awaited, and the models make way. Ask
 * again until it is. */
bool hardware_make_room(const char *device, int64_t bytes, const char *run, struct err *why);
