/* What a model lacks or has given up, as sentences. */
#include "webgui/fleet/describe.h"
#include "webgui/fleet/upstream.h"
#include "webgui/hosts/hosts.h"

static bool has_lost_its_gpu(const struct member *member)
{
    return member->tenant.residence == RESIDENCE_SERVING && member->reported_pid &&
           member->tenant.plan.settings.gpu_layers > 0 && member->tenant.plan.settings.n_gpus > 0 &&
           !member->reported.on_gpu;
}

static size_t costs_of(const struct member *member, struct plan_note costs[PLAN_MAX_NOTES])
{
    const struct tenant *tenant = &member->tenant;
    if (member->failure.set || member->must_reload || tenant->weightless)
        return 0;
    if (tenant->residence == RESIDENCE_OUT && !tenant->ceiling.set)
        return 0;
    return tenant_costs(tenant, &tenant->plan, costs);
}

bool member_is_degraded(const struct member *member)
{
    struct plan_note costs[PLAN_MAX_NOTES];
    return costs_of(member, costs) > 0 || has_lost_its_gpu(member);
}

static void add_note(struct json *notes, char *text)
{
    json_push(notes, json_new_str(text));
    free(text);
}

/* Why the server's own worker is out, where a worker host's status hides that; or NULL. */
static const char *hidden_failure(const struct member *member)
{
    if (!hosts_include_server(member) || !hosts_can_serve(member))
        return NULL;
    if (member->failure.set)
        return member->failure.verdict.cause;
    return move_is_refusal(member->decision.move) ? member->decision.fit.why.message : NULL;
}

struct json *member_notes(const struct member *member)
{
    const struct card *card = member->model.card;
    const struct plan_goal *goal = &member->tenant.goal;
    struct json *notes = json_new_array();
    if (member->stand_in_note[0])
        add_note(notes, xstrdup(member->stand_in_note));
    if (upstream_engine_note(member))
        add_note(notes, xstrdup(upstream_engine_note(member)));
    if (card && goal->completion && !card->fim_family[0])
        add_note(notes, xstrdup("No FIM markers: it completes from the prefix alone."));
    if (card && card->shape.trained_context > 0 && goal->context > card->shape.trained_context)
        add_note(notes,
                 xasprintf("A context of %d tokens instead of %d: it was trained for no more.",
                           card->shape.trained_context, goal->context));
    if (hidden_failure(member))
        add_note(notes,
                 xasprintf("Only worker hosts run it. On the server: %s.", hidden_failure(member)));
    if (has_lost_its_gpu(member))
        add_note(notes,
                 xstrdup("Planned for a GPU, but it computes on the CPU: see `kennel doctor`."));
    struct plan_note costs[PLAN_MAX_NOTES];
    for (size_t i = 0, count = costs_of(member, costs); i < count; i++)
        add_note(notes, xstrdup(costs[i].text));
    return notes;
}
