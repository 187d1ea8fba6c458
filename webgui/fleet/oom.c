#include "webgui/fleet/oom.h"

#include <stdio.h>

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/fleet/describe.h"
#include "webgui/fleet/hardware.h"
#include "webgui/fleet/worker.h"
#include "webgui/records/events.h"

/* A limit that no report shows, such as an rlimit, is probed by trying: first after so many of the
 * step-up delays, and four times later after each try that fails. */
#define FIRST_PROBE_DELAYS 6
#define MAX_PROBE_QUADRUPLINGS 5

static int64_t next_probe_ms(int failed_step_ups)
{
    int shift = 2 * MIN(failed_step_ups, MAX_PROBE_QUADRUPLINGS);
    return monotonic_ms() + (fleet_settings.step_up_after_ms * FIRST_PROBE_DELAYS << shift);
}

static bool has_idle_neighbour(const struct member *member)
{
    MEMBER_EACH (other)
        if (other != member && other->tenant.residence == RESIDENCE_SERVING &&
            !other->tenant.busy && !other->tenant.pinned)
            return true;
    return false;
}

bool oom_lower_ceiling(struct tenant *tenant, struct load_settings *proven, int *failed_step_ups,
                       bool on_gpu, struct buf *done)
{
    struct load_settings lower = *proven;
    if (proven->context)
        ++*failed_step_ups;
    else if (!tenant_step_down(tenant, on_gpu, &lower))
        return false;
    proven->context = 0;
    tenant->ceiling = (struct ceiling){
        .set = true, .settings = lower, .until_ms = next_probe_ms(*failed_step_ups)};

    struct plan_note costs[PLAN_MAX_NOTES];
    size_t count = plan_compare(&tenant->shape, &tenant->plan.settings, &lower, costs);
    buf_add_str(done, "stepped down.");
    for (size_t i = 0; i < count; i++)
        buf_printf(done, " %s", costs[i].text);
    return true;
}

/* What the plan had and what the last report left free, on the device that ran out. */
static void add_figures(const struct member *member, const struct verdict *verdict,
                        struct json *details)
{
    const struct plan *plan = &member->tenant.plan;
    bool on_gpu = verdict->on_gpu && plan->settings.n_gpus > 0;
    const char *id = on_gpu ? plan->settings.gpus[0] : CPU_DEVICE_ID;
    int64_t planned = on_gpu ? plan->gpus[0].total : plan->host.total, free_bytes = 0;
    struct json *devices = hardware_to_json();
    JSON_EACH (device, devices)
        if (str_eq(json_str(device, "id", NULL), id))
            free_bytes = MAX(0, json_int(device, "budget_bytes", 0) -
                                    json_int(device, "planned_bytes", 0) + planned);
    json_free(devices);

    json_set_str(details, "device", id);
    json_set_int(details, "planned_bytes", planned);
    json_set_int(details, "free_bytes", free_bytes);
    json_set(details, "wanted_bytes",
             verdict->wanted_bytes ? json_new_int(verdict->wanted_bytes) : json_new_null());
    json_set_str(details, "cause", verdict->cause);
}

static void give_up(struct member *member, const char *cause, const char *stderr_tail)
{
    struct verdict verdict = {.kind = VERDICT_OUT_OF_MEMORY, .code = ERR_OUT_OF_MEMORY};
    snprintf(verdict.cause, sizeof verdict.cause, "at its smallest settings (context %d) %s",
             member->tenant.plan.settings.context, cause);
    snprintf(verdict.remedy, sizeof verdict.remedy,
             "free some memory or raise the process's limit, %sor choose a smaller model; then "
             "retry",
             member->tenant.goal.min_context ? "lower its min_context, " : "");
    member_fail(member, &verdict, stderr_tail);
}

void oom_step_down(struct member *member, const struct verdict *verdict, const char *stderr_tail)
{
    struct tenant *tenant = &member->tenant;
    struct json *details = json_new_object();
    struct buf done = {0};
    add_figures(member, verdict, details);
    char *cause = xasprintf("it ran out of memory with %s planned and %s reported free (%s)",
                            format_size(json_int(details, "planned_bytes", 0)).text,
                            format_size(json_int(details, "free_bytes", 0)).text, verdict->cause);
    member->ooms++;
    member_note_mishap(member, "out_of_memory", cause, stderr_tail);

    bool goes_on = oom_lower_ceiling(tenant, &member->proven, &member->failed_step_ups,
                                     verdict->on_gpu, &done);
    if (!goes_on && !tenant->crowded && has_idle_neighbour(member)) {
        goes_on = tenant->crowded = true;
        buf_add_str(&done, "evicted the idle models, and tried again.");
    }
    if (goes_on) {
        tenant->wanted = member->stepping_down = true;
        worker_stop(member, "it ran out of memory");
    } else {
        tenant->crowded = false;
        buf_add_str(&done, "gave up, since no lower step is left.");
        give_up(member, cause, stderr_tail);
    }
    json_set_str(details, "done", buf_str(&done));
    member_add_remedy(member, details);
    event_add(goes_on ? EVENT_WARNING : EVENT_ERROR, "out_of_memory", member->model.name, details,
              "%s: %s; Kennel %s", member->model.name, cause, buf_str(&done));
    buf_release(&done);
    free(cause);
}

void oom_step_up(struct member *member)
{
    struct tenant *tenant = &member->tenant;
    member->proven = tenant->plan.settings;
    tenant->ceiling.set = false;
    tenant->wanted = tenant->modest = true;
    event_add(EVENT_INFO, "step_up", member->model.name, NULL,
              "%s is loading again with higher settings, for which there seems to be memory",
              member->model.name);
    worker_stop(member, "it is stepping back up");
}
