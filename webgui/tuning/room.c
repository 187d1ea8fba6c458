#include "webgui/tuning/room.h"

#include "lib/common/units.h"
#include "webgui/fleet/hardware.h"
#include "webgui/fleet/member.h"
#include "webgui/fleet/step.h"
#include "webgui/records/events.h"

/* What the models hold on one device. */
struct holdings {
    int64_t all, pinned, leaving, idle;
    struct member *oldest_idle;
};

static struct holdings holdings_on(const char *device)
{
    struct holdings held = {0};
    MEMBER_EACH (member) {
        const struct tenant *tenant = &member->tenant;
        const struct device_plan *part = plan_on_device(&tenant->plan, device);
        if (tenant->residence == RESIDENCE_OUT || !part)
            continue;
        held.all += part->total;
        if (tenant->residence == RESIDENCE_LEAVING || member->must_unload) {
            held.leaving += part->total;
        } else if (tenant->pinned) {
            held.pinned += part->total;
        } else if (tenant->residence == RESIDENCE_SERVING && !tenant->busy) {
            held.idle += part->total;
            if (!held.oldest_idle || tenant->last_used_ms < held.oldest_idle->tenant.last_used_ms)
                held.oldest_idle = member;
        }
    }
    return held;
}

static int64_t bytes_on(const struct plan_budget *budget, const char *device)
{
    for (int g = 0; g < budget->n_gpus; g++)
        if (str_eq(budget->gpus[g].id, device))
            return budget->gpus[g].bytes;
    return str_eq(device, CPU_DEVICE_ID) ? budget->host_bytes : 0;
}

int64_t room_most(const char *device)
{
    return MAX(0, bytes_on(&hardware_capacity()->limit, device) - holdings_on(device).pinned);
}

int64_t room_likely(const char *device)
{
    return MAX(0, bytes_on(&hardware_capacity()->usable, device) - holdings_on(device).pinned);
}

static void unload(struct member *member, const char *run)
{
    member->must_unload = true;
    member->evictions++;
    fleet_step_soon();
    event_add(EVENT_INFO, "evicted", member->model.name, NULL,
              "%s is unloaded, since the run %s needs its memory", member->model.name, run);
}

bool room_make(const char *device, int64_t bytes, const char *run, struct err *why)
{
    if (!hardware_is_known()) {
        err_set(why, ERR_MODEL_NOT_READY, "the devices to be measured");
        return false;
    }
    struct holdings held = holdings_on(device);
    int64_t free_bytes = bytes_on(&hardware_capacity()->usable, device) - held.all;
    if (bytes <= free_bytes)
        return true;
    err_set(why, ERR_OUT_OF_MEMORY, "memory on %s: it needs %s, and %s is free", device,
            format_size(bytes).text, format_size(MAX(0, free_bytes)).text);
    if (!held.leaving && held.oldest_idle && bytes <= free_bytes + held.idle && hardware_is_fresh())
        unload(held.oldest_idle, run);
    return false;
}
