#include "webgui/fleet/notes.h"

#include <stdio.h>

#include "webgui/fleet/engine.h"

static bool has_lost_its_gpu(const struct replica *replica)
{
    const struct load_settings *settings = &replica->claim.plan.settings;
    return replica->state == REPLICA_SERVING && replica->reported_pid && settings->gpu_layers > 0 &&
           settings->n_gpus > 0 && !replica->reported.on_gpu;
}

static size_t costs_of(const struct replica *replica, struct plan_note costs[PLAN_MAX_NOTES])
{
    const struct claim *claim = &replica->claim;
    if (replica_traits(replica).failed || claim->weightless ||
        !str_eq(replica->loaded_goal, replica->member->goal) ||
        (!replica_holds_memory(replica) && !claim->ceiling.set))
        return 0;
    return claim_costs(claim, &claim->plan, costs);
}

bool replica_is_degraded(const struct replica *replica)
{
    struct plan_note costs[PLAN_MAX_NOTES];
    return costs_of(replica, costs) > 0 || has_lost_its_gpu(replica);
}

PRINTF_LIKE(2, 3) static void add_note(struct json *notes, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    json_push(notes, json_new_str(text));
    free(text);
}

struct json *replica_costs(const struct replica *replica, struct json *notes)
{
    if (has_lost_its_gpu(replica))
        add_note(notes, "Planned for a GPU, but it computes on the CPU: see `kennel doctor`.");
    struct plan_note costs[PLAN_MAX_NOTES];
    for (size_t i = 0, count = costs_of(replica, costs); i < count; i++)
        add_note(notes, "%s", costs[i].text);
    return notes;
}

void note_cut_context(const struct model_shape *shape, const struct plan_goal *goal,
                      struct json *notes)
{
    if (shape->trained_context > 0 && goal->context > shape->trained_context)
        add_note(notes, "A context of %d tokens instead of %d: it was trained for no more.",
                 shape->trained_context, goal->context);
}

struct json *replica_notes(const struct replica *replica)
{
    const struct member *member = replica->member;
    const struct card *card = member->model.card;
    const struct plan_goal *goal = &member->claim.goal;
    const struct replica *local = member->local;
    struct json *notes = json_new_array();
    if (member->stand_in_note[0])
        add_note(notes, "%s", member->stand_in_note);
    if (engine_note(member))
        add_note(notes, "%s", engine_note(member));
    if (card && goal->completion && !card->fim_family[0])
        add_note(notes, "No FIM markers: it completes from the prefix alone.");
    if (card)
        note_cut_context(&card->shape, goal, notes);
    if (local->chosen && local->status.phase == PHASE_FAILED && replica_has_backup(local))
        add_note(notes, "Only worker hosts run it. On the server: %s.",
                 err_cause(&local->status.failure).text);
    return replica_costs(replica, notes);
}

/* Returns the call's body, to be filled. A name needs no escaping as a segment of a path. */
static struct json *set_action(struct json *object, const char *label, const char *method,
                               const char *model, const char *verb)
{
    struct json *action = json_set_object(object, "action");
    char *path = xasprintf("/models/%s%s", model, verb);
    json_set_str(action, "label", label);
    json_set_str(action, "method", method);
    json_set_str(action, "path", path);
    free(path);
    return json_set_object(action, "body");
}

static void offer_for_refusal(const struct replica *replica, struct json *object)
{
    const struct decision *decision = &replica->decision;
    const struct claim *claim = &replica->claim;
    const char *name = replica->member->model.name;
    char label[160];
    if (decision->move == MOVE_REFUSE_GPU) {
        struct json *body = set_action(object, "Run it on the CPU", "PATCH", name, "");
        json_push(json_set_array(body, "gpus"), json_new_str(CPU_DEVICE_ID));
        return;
    }
    if (decision->move == MOVE_REFUSE_PINNED && replica->others[0]) {
        snprintf(label, sizeof label, "Unpin %.*s", (int)strcspn(replica->others, ","),
                 replica->others);
        struct json *body = set_action(object, label, "PATCH", label + strlen("Unpin "), "");
        json_set_bool(body, "pinned", false);
        json_set_str(object, "remedy", "unpin another model, or give Kennel more memory");
        return;
    }
    int context = plan_largest_context(&claim->shape, &claim->goal, &decision->fit.budget);
    if (context < PLAN_MIN_CONTEXT) {
        set_action(object, "Remove the model", "DELETE", name, "");
        json_set_str(object, "remedy", "choose a smaller model, or give Kennel more memory");
        return;
    }
    snprintf(label, sizeof label, "Use a context of %d", context);
    struct json *body = set_action(object, label, "PATCH", name, "");
    json_set_int(body, "context", context);
    json_set(body, "min_context", json_new_null());
    json_set_str(object, "remedy", "lower its context, or give Kennel more memory");
}

void replica_add_remedy(const struct replica *replica, struct json *object)
{
    const struct member *member = replica->member;
    const char *name = member->model.name, *remedy = err_remedy(&replica->status.failure);
    json_set_str(object, "remedy", remedy[0] ? remedy : NULL);
    json_set(object, "action", NULL);
    if (member->removed)
        return;
    if (!replica_traits(replica).failed && move_is_refusal(replica->decision.move)) {
        offer_for_refusal(replica, object);
    } else if (replica->status.phase == PHASE_FAILED) {
        set_action(object, "Retry", "POST", name, "/retry");
    } else if (replica->claim.ceiling.set) {
        json_set_str(object, "remedy",
                     "free some memory or raise the process's limit; Kennel then steps back up by "
                     "itself");
        set_action(object, "Try full settings now", "POST", name, "/retry");
    } else if (member->stand_in_note[0]) {
        json_set_str(object, "remedy",
                     "set a hub token or a mirror that serves the default, or add another model");
        set_action(object, "Try the default again", "POST", name, "/retry");
    }
}
