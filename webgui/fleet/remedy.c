/* What to do about a model's trouble, as a sentence and as a call that a button can make. */
#include <stdio.h>

#include "webgui/fleet/describe.h"
#include "webgui/hosts/hosts.h"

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

static void offer_smaller_context(const struct member *member, struct json *object)
{
    const struct tenant *tenant = &member->tenant;
    int context = plan_largest_context(&tenant->shape, &tenant->goal, &member->decision.fit.budget);
    char label[64];
    snprintf(label, sizeof label, "Use a context of %d", context);
    if (context < PLAN_MIN_CONTEXT) {
        set_action(object, "Remove the model", "DELETE", member->model.name, "");
        json_set_str(object, "remedy", "choose a smaller model, or give Kennel more memory");
        return;
    }
    struct json *body = set_action(object, label, "PATCH", member->model.name, "");
    json_set_int(body, "context", context);
    json_set(body, "min_context", json_new_null());
    json_set_str(object, "remedy", "lower its context, or give Kennel more memory");
}

static void offer_for_refusal(const struct member *member, struct json *object)
{
    const struct decision *decision = &member->decision;
    const struct member *pinned =
        decision->others ? member_at(__builtin_ctzll(decision->others)) : NULL;
    if (decision->move == MOVE_REFUSE_GPU) {
        struct json *body =
            set_action(object, "Run it on the CPU", "PATCH", member->model.name, "");
        json_push(json_set_array(body, "gpus"), json_new_str(CPU_DEVICE_ID));
    } else if (decision->move == MOVE_REFUSE_PINNED && pinned) {
        char *label = xasprintf("Unpin %s", pinned->model.name);
        json_set_bool(set_action(object, label, "PATCH", pinned->model.name, ""), "pinned", false);
        json_set_str(object, "remedy", "unpin another model, or give Kennel more memory");
        free(label);
    } else {
        offer_smaller_context(member, object);
    }
}

void member_add_remedy(const struct member *member, struct json *object)
{
    const char *name = member->model.name, *remedy = member->model.status.remedy;
    json_set_str(object, "remedy", remedy[0] ? remedy : NULL);
    json_set(object, "action", NULL);
    if (member->removed)
        return;
    bool is_refused = move_is_refusal(member->decision.move) && !hosts_can_serve(member);
    if (member->failure.set || (member->model.status.phase == PHASE_FAILED && !is_refused)) {
        set_action(object, "Retry", "POST", name, "/retry");
    } else if (is_refused) {
        offer_for_refusal(member, object);
    } else if (member->tenant.ceiling.set) {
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
