#include "webgui/fleet/preview.h"

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/fleet/describe.h"
#include "webgui/fleet/hardware.h"

static struct tenant at_rest(struct tenant tenant)
{
    bool stays = tenant.residence == RESIDENCE_LOADING || tenant.residence == RESIDENCE_SERVING;
    tenant.residence = stays ? RESIDENCE_SERVING : RESIDENCE_OUT;
    tenant.wanted = tenant.busy = false;
    tenant.idle_timeout_ms = 0;
    return tenant;
}

void preview_model(const struct model_shape *shape, const struct model_options *options,
                   unsigned roles, const struct member *instead_of, struct preview *preview)
{
    /* A full house has no place for the newcomer, so it takes the last one's. */
    size_t count = MIN(member_count() + 1, MAX_TENANTS), place = count - 1;
    struct tenant *tenants = xcalloc(count, sizeof *tenants);
    struct decision *decisions = xcalloc(count, sizeof *decisions);
    for (size_t i = 0; i < member_count(); i++) {
        tenants[i] = at_rest(member_at(i)->tenant);
        if (member_at(i) == instead_of)
            place = i;
    }
    preview->tenant = (struct tenant){.shape = *shape, .wanted = true};
    tenant_configure(&preview->tenant, options, options->roles ? options->roles : roles);
    tenants[place] = preview->tenant;
    struct placement placement = {.tenants = tenants,
                                  .count = count,
                                  .capacity = hardware_capacity(),
                                  .now_ms = monotonic_ms(),
                                  .step_up_after_ms = fleet_settings.step_up_after_ms};
    placement_decide(&placement, decisions);
    preview->decision = decisions[place];
    free(decisions);
    free(tenants);
}

static void add_verdict(const struct decision *decision, struct json *json)
{
    bool fits = decision->move == MOVE_LOAD, evicts = decision->move == MOVE_AWAIT_EXIT;
    int64_t missing =
        fits || evicts ? 0 : plan_shortfall(&decision->fit.plan, &decision->fit.budget);
    char *others = member_names(decision->others);
    char *message = fits      ? xstrdup("fits")
                    : evicts  ? xasprintf("fits after evicting %s", others)
                    : missing ? xasprintf("needs %s more", format_size(missing).text)
                              : xstrdup(decision->fit.why.message);
    json_set_str(json, "verdict", fits ? "fits" : evicts ? "fits_after_evicting" : "needs_more");
    json_set_bool(json, "fits", fits || evicts);
    json_set_str(json, "message", message);
    json_set_str(json, "error", fits || evicts ? NULL : decision->fit.why.message);
    json_set_int(json, "missing_bytes", missing);
    struct json *names = json_set_array(json, "evicts");
    for (size_t i = 0; evicts && i < member_count(); i++)
        if (decision->others & TENANT_BIT(i))
            json_push(names, json_new_str(member_at(i)->model.name));
    free(message);
    free(others);
}

struct json *preview_to_json(const struct preview *preview)
{
    const struct plan *plan = &preview->decision.fit.plan;
    struct json *json = json_new_object();
    add_verdict(&preview->decision, json);
    json_set_int(json, "needed_bytes", plan->host.total + plan->gpu_bytes);
    json_set_int(json, "context", plan->settings.context);
    json_set_int(json, "trained_context", preview->tenant.shape.trained_context);

    struct plan_note costs[PLAN_MAX_NOTES];
    size_t count = json_bool(json, "fits", false) ? tenant_costs(&preview->tenant, plan, costs) : 0;
    struct json *notes = json_set_array(json, "notes");
    for (size_t i = 0; i < count; i++)
        json_push(notes, json_new_str(costs[i].text));
    json_set_bool(json, "degraded", count > 0);
    return json;
}
