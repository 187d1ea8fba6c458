/* One machine's devices, and how much of each Kennel may plan with. Pure: it serves the server's
 * own machine and the worker hosts alike. */
#pragma once

#include "webgui/fleet/placement.h"

struct machine {
    int64_t cap_bytes; /* --memory, or 0 */
    int threads;       /* --threads, or 0 */
    struct device_report report;
    struct capacity capacity;
    /* What other programs use, by the report: the CPU, and then each GPU. */
    int64_t others_bytes[1 + MAX_GPUS];
};

/* Kennel's own processes on a machine. */
struct occupants {
    size_t count;
    struct occupant {
        const char *name;
        const struct tenant *tenant;
        int pid;
    } workers[MAX_TENANTS];
    int other_pid; /* one that is not a worker, or 0 */
};

/* Takes in a report. `own_host_bytes` is what the occupants have of the CPU's memory. They count by
 * their plans, so their use is given back to what is free. */
void machine_adopt(struct machine *machine, const struct device_report *report,
                   const struct occupants *occupants, int64_t own_host_bytes);
/* Makes the capacity again from the last report. */
void machine_derive_capacity(struct machine *machine);
/* What is left of a device's budget beside the loaded models. */
int64_t machine_available_bytes(const struct machine *machine, const struct occupants *occupants,
                                const char *device_id);
/* The report's devices, each with its memory by model, other processes and free. */
struct json *machine_to_json(const struct machine *machine, const struct occupants *occupants);
