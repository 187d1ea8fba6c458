/* A host's devices, and how much of each Kennel may plan with. */
#pragma once

#include "webgui/fleet/registry.h"

/* Takes in a report that is so old. `own_host_bytes` is what Kennel's workers have of the CPU's
 * memory. They count by their plans, so their use is given back to what is free. */
void machine_adopt(struct host *host, const struct device_report *report, int64_t age_ms,
                   int64_t own_host_bytes);
/* Makes the capacity again from the last report. */
void machine_derive_capacity(struct host *host);
void machine_ask_for_report(struct host *host);
/* Whether the report is recent enough to load by. If not, it asks for another, and gives up waiting
 * for that after a moment. */
bool machine_is_fresh(struct host *host);

/* What is usable now beside the loaded replicas, apart from `except`, which may be NULL. */
struct plan_budget machine_room(const struct host *host, const struct replica *except);
/* What `budget` leaves beside the pinned replicas, once those have shrunk. */
struct plan_budget machine_room_beside_pinned(const struct host *host, struct plan_budget budget);

/* The process that holds the model: its worker, or a server that this has started. */
int machine_pid_of(const struct replica *replica);
/* What the driver says that the replica holds on all GPUs; 0 where it does not say. */
int64_t machine_gpu_bytes_of(const struct replica *replica);
/* The report's devices, each with its memory by model, other processes and free. */
struct json *machine_to_json(const struct host *host);
