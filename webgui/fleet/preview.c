#include "webgui/fleet/preview.h"

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/fleet/member.h"

void preview_model(const struct model_shape *shape, const struct model_options *options,
                   unsigned roles, const struct member *instead_of, struct preview *preview)
{
    /* A full house has no place for the newcomer, so it takes the last one's. */
    size_t count = MIN(fleet.members.count + 1, MAX_CLAIMS), place = count - 1, index = 0;
    struct claim *claims = xcalloc(count, sizeof *claims);
    struct decision *decisions = xcalloc(count, sizeof *decisions);
    REPLICA_ON(replica, &fleet.server)
    {
        place = replica->member == instead_of ? index : place;
        struct claim *claim = &claims[index++];
        *claim = replica->claim;
        claim->residence = replica_traits(replica).has_job ? RESIDENCE_SERVING : RESIDENCE_OUT;
        claim->busy = false;
        claim->idle_timeout_ms = 0;
    }
    preview->claim = (struct claim){.shape = *shape, .wanted = true};
    claim_configure(&preview->claim, options, options->roles ? options->roles : roles);
    claims[place] = preview->claim;
    placement_decide(&(struct placement){claims, count, &fleet.server.capacity, monotonic_ms(),
                                         fleet.step_up_after_ms},
                     decisions);
    preview->decision = decisions[place];
    /* It needs none of what it would grow into. */
    claim_has_grown(&preview->claim, &decisions[place].fit.plan, &preview->decision.fit.plan);
    preview->evicts = 0;
    for (size_t i = 0; i < count; i++)
        preview->evicts |= decisions[i].move == MOVE_EVICT ? CLAIM_BIT(i) : 0;
    free(decisions);
    free(claims);
}

static void add_outcome(const struct preview *preview, struct json *json)
{
    const struct decision *decision = &preview->decision;
    bool evicts = preview->evicts;
    bool fits = !evicts && (decision->move == MOVE_LOAD || decision->move == MOVE_AWAIT_EXIT);
    int64_t missing =
        fits || evicts ? 0 : plan_shortfall(&decision->fit.plan, &decision->fit.budget);
    char *others = host_names_of(&fleet.server, preview->evicts);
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
    size_t index = 0;
    REPLICA_ON(replica, &fleet.server)
    if (preview->evicts & CLAIM_BIT(index++))
        json_push(names, json_new_str(replica->member->model.name));
    free(message);
    free(others);
}

struct json *preview_to_json(const struct preview *preview)
{
    const struct plan *plan = &preview->decision.fit.plan;
    struct json *json = json_new_object();
    add_outcome(preview, json);
    json_set_int(json, "needed_bytes", plan->host.total + plan->gpu_bytes);
    json_set_int(json, "context", plan->settings.context);
    json_set_int(json, "trained_context", preview->claim.shape.trained_context);

    struct plan_note costs[PLAN_MAX_NOTES];
    size_t count = json_bool(json, "fits", false) ? claim_costs(&preview->claim, plan, costs) : 0;
    struct json *notes = json_set_array(json, "notes");
    for (size_t i = 0; i < count; i++)
        json_push(notes, json_new_str(costs[i].text));
    json_set_bool(json, "degraded", count > 0);
    return json;
}
