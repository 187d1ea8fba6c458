/* Adding a model, changing it, and asking what either would lead to. */
#include "lib/card/endpoint.h"
#include "webgui/core/config.h"
#include "webgui/fleet/aliases.h"
#include "webgui/fleet/api.h"
#include "webgui/fleet/engine.h"
#include "webgui/fleet/hardware.h"
#include "webgui/fleet/inspect.h"
#include "webgui/fleet/member.h"
#include "webgui/fleet/removal.h"
#include "webgui/fleet/view.h"
#include "webgui/http/deferred.h"
#include "webgui/records/events.h"

#define MAX_INSPECTIONS 16
#define DEVICE_WAIT_STEP_MS 50

struct proposal {
    struct deferred reply;
    struct json *body;
    void (*conclude)(struct proposal *proposal);
    struct timer timer;
    struct err err;
    struct inspection inspection;
};

struct saving {
    struct deferred reply;
    char name[128];
    int status;
};

static int n_inspections;

static void on_saved(void *context, __attribute__((unused)) const struct json *rows,
                     const struct err *err)
{
    struct saving *saving = context;
    const struct member *member = member_named(saving->name);
    deferred_reply_saved(&saving->reply, saving->status,
                         member ? member_to_json(member, true) : json_new_object(), err);
    free(saving);
}

static void save_and_reply(const struct member *member, int status, struct http_call *call)
{
    struct saving *saving = xcalloc(1, sizeof *saving);
    STR_COPY(saving->name, member->model.name);
    saving->status = status;
    http_audit_subject(call, saving->name);
    deferred_begin(&saving->reply, call);
    assignment_save(&member->assignment, on_saved, saving);
}

/* The key that the body sets, "" for one that it removes, or else NULL. */
static const char *key_in(const struct json *body)
{
    JSON_EACH (item, body)
        if (str_eq(json_key(item), "api_key"))
            return json_as_str(item, "");
    return NULL;
}

static int check_key(const struct json *body, enum model_source_kind kind, struct err *err)
{
    const char *key = "";
    if (json_read_str(body, "api_key", &key, err) < 0)
        return -1;
    if (key[0] && kind != SOURCE_UPSTREAM)
        return fail_invalid(err, "api_key is for an endpoint; the hub's token is set apart");
    return endpoint_key_check(key, err);
}

static int store_key(struct member *member, const struct json *body, struct err *err)
{
    const char *key = member_is_endpoint(member) ? key_in(body) : NULL;
    return key ? member_set_key(member, key, err) : 0;
}

/* `again` is the member that is being added once more, or NULL. */
static int read_options(const struct json *body, enum model_source_kind kind,
                        const struct member *again, struct model_options *options, struct err *err)
{
    struct gpu_choice kept = options->gpus;
    struct json *given = json_copy(body);
    struct model_options named = {0};
    /* Indices become ids first, so that one GPU by two names is no change. */
    int rc = model_options_read(body, &named, err) < 0
                 ? -1
                 : hardware_resolve_gpus(&named.gpus, &kept, err);
    struct json *gpus = named.gpus.count ? json_set_array(given, "gpus") : NULL;
    for (int i = 0; i < named.gpus.count; i++)
        json_push(gpus, json_new_str(named.gpus.ids[i]));
    if (rc == 0)
        rc = again ? model_options_extend(again->model.name, given, options, err)
                   : model_options_read(given, options, err);
    json_free(given);
    return rc < 0 || model_options_check(options, kind, err) < 0 ? -1 : check_key(body, kind, err);
}

static int check_same_key(const struct member *member, const char *key, struct err *err)
{
    char *stored = NULL;
    if (member->endpoint.has_key && key[0])
        endpoint_key_read(config.data_dir, member->model.name, member->assignment.source, &stored,
                          err);
    bool differs = stored && !str_eq(stored, key);
    free(stored);
    return !differs
               ? 0
               : fail_as(err, ERR_CONFLICT,
                         "%s is already added at this address, with another key" REMEDY "change it "
                         "with `kennel model set %s`, or give this one another name",
                         member->model.name, member->model.name);
}

static int check_roles(const struct model_shape *shape, const struct model_options *options,
                       struct err *err)
{
    if (shape->is_encoder && (options->roles & ~ROLE_BIT(ROLE_EMBEDDING)))
        return fail_invalid(err, "this is an embedding model, so its one role is embedding");
    return 0;
}

/* Refuses what can never work. What other programs or pinned models are in the way of is assigned,
 * and its status says so. */
static int check_feasible(const struct model_shape *shape, const struct model_options *options,
                          unsigned roles, const struct member *member, struct err *err)
{
    if (check_roles(shape, options, err) < 0)
        return -1;
    struct preview preview;
    preview_model(shape, options, roles, member, &preview);
    if (preview.decision.move != MOVE_REFUSE_SIZE || fleet.hosts.count > 1 || fleet.no_local_models)
        return 0;
    *err = preview.decision.fit.why;
    return -1;
}

/* The member that a proposal means: the one of its name, or without a name the one of its source.
 */
static int find_existing(const struct proposal *proposal, struct member **member, struct err *err)
{
    const struct assignment *assignment = &proposal->inspection.assignment;
    bool by_name =
        json_str(proposal->body, "name", NULL) || json_str(proposal->body, "upstream_model", NULL);
    *member = by_name ? NULL : member_with_source(assignment->source);
    if (*member)
        return 0;
    if (removal_is_under_way(assignment->name))
        return fail_as(err, ERR_CONFLICT,
                       "%s is still being removed" REMEDY "try again in a moment",
                       assignment->name);
    *member = member_named(assignment->name);
    if (*member && !str_eq((*member)->assignment.source, assignment->source))
        return fail_as(err, ERR_CONFLICT,
                       "the name %s is taken by %.600s" REMEDY
                       "remove that model, or give this one "
                       "another name",
                       assignment->name, (*member)->assignment.source);
    return *member ? 0 : aliases_check_model_name(assignment->name, err);
}

static int check_online(const struct assignment *assignment, struct err *err)
{
    struct endpoint_address address;
    if (assignment->kind != SOURCE_UPSTREAM)
        return 0;
    return endpoint_parse(assignment->source, &address, err) < 0
               ? -1
               : endpoint_check_online(&address, err);
}

static int add(struct proposal *proposal, struct err *err)
{
    struct inspection *found = &proposal->inspection;
    struct member *member;
    if (check_online(&found->assignment, err) < 0 || find_existing(proposal, &member, err) < 0)
        return -1;
    struct model_options options = (member ? &member->assignment : &found->assignment)->options;
    const char *name = member ? member->model.name : found->assignment.name;
    const char *key = json_str(proposal->body, "api_key", "");
    /* One that was added for every role that it can fill keeps them all. */
    if (member && member->assignment.origin == ORIGIN_ADDED && !options.roles &&
        json_first(json_get(proposal->body, "roles")))
        options.roles = member->model.roles;
    if (read_options(proposal->body, found->assignment.kind, member, &options, err) < 0 ||
        (member && check_same_key(member, key, err) < 0) ||
        engine_check_change(name, found->assignment.kind, options.engine, err) < 0)
        return -1;
    if (found->has_shape && check_feasible(&found->shape, &options, found->roles, member, err) < 0)
        return -1;

    bool is_new = !member;
    found->assignment.options = options;
    if (is_new && !(member = member_add(&found->assignment, err)))
        return -1;
    if (key[0] && !member->endpoint.has_key && store_key(member, proposal->body, err) < 0) {
        if (is_new)
            member_remove(member);
        return -1;
    }
    member->assignment.origin = ORIGIN_ADDED;
    member->assignment.options = options;
    member_derive(member);
    if (!replica_traits(member->local).has_job)
        member_retry(member);
    if (is_new)
        event_add(EVENT_INFO, "added", member->model.name, NULL, "%s is added, from %s",
                  member->model.name, member->assignment.source);
    save_and_reply(member, is_new ? 201 : 200, proposal->reply.call);
    return 0;
}

static void conclude_add(struct proposal *proposal)
{
    if (add(proposal, &proposal->err) < 0)
        deferred_fail(&proposal->reply, &proposal->err);
}

static struct json *plan_json(const struct inspection *found, const struct model_options *options,
                              const struct member *member)
{
    if (!found->has_shape) {
        struct json *json = json_new_object();
        json_set_str(json, "verdict", "unknown");
        json_set(json, "fits", NULL);
        json_set_str(json, "message",
                     found->assignment.kind == SOURCE_UPSTREAM
                         ? "an endpoint takes none of this server's memory"
                         : "its size is known once it has been downloaded");
        json_set(json, "plan", NULL);
        return json;
    }
    struct preview preview;
    preview_model(&found->shape, options, found->roles, member, &preview);
    const struct decision *decision = &preview.decision;
    struct json *json = preview_to_json(&preview);
    bool planned = decision->move != MOVE_REFUSE_GPU;
    json_set(json, "plan",
             planned ? plan_to_json(&decision->fit.plan, &decision->fit.budget) : NULL);
    json_set_int(
        json, "largest_context",
        planned ? plan_largest_context(&found->shape, &preview.claim.goal, &decision->fit.budget)
                : 0);
    return json;
}

static void conclude_plan(struct proposal *proposal)
{
    struct inspection *found = &proposal->inspection;
    struct member *member = NULL;
    if (find_existing(proposal, &member, &proposal->err) < 0)
        member = NULL;
    struct model_options options = (member ? &member->assignment : &found->assignment)->options;
    if (!found->has_shape && found->assignment.kind != SOURCE_HUB &&
        found->assignment.kind != SOURCE_UPSTREAM) {
        deferred_fail(&proposal->reply, &found->shape_error);
    } else if (read_options(proposal->body, found->assignment.kind, NULL, &options,
                            &proposal->err) < 0 ||
               (found->has_shape && check_roles(&found->shape, &options, &proposal->err) < 0)) {
        deferred_fail(&proposal->reply, &proposal->err);
    } else {
        struct json *json = plan_json(found, &options, member);
        json_set_str(json, "name", member ? member->model.name : found->assignment.name);
        json_set(json, "roles", roles_to_json(options.roles ? options.roles : found->roles));
        deferred_reply(&proposal->reply, 200, json);
    }
}

static void conclude_proposal(void *context)
{
    struct proposal *proposal = context;
    /* Only in the first moments of a server, and never for long. */
    if (proposal->reply.call && !proposal->inspection.failed && !hardware_is_known()) {
        timer_start(&proposal->timer, DEVICE_WAIT_STEP_MS, conclude_proposal, proposal);
        return;
    }
    if (proposal->inspection.failed)
        deferred_fail(&proposal->reply, &proposal->inspection.err);
    else if (proposal->reply.call)
        proposal->conclude(proposal);
    n_inspections--;
    json_free(proposal->body);
    free(proposal);
}

static void on_inspected(struct inspection *found)
{
    struct proposal *proposal = CONTAINER_OF(found, struct proposal, inspection);
    const char *upstream_model = json_str(proposal->body, "upstream_model", "");
    if (found->assignment.kind == SOURCE_UPSTREAM && upstream_model[0] && !found->name)
        assignment_name_after(&found->assignment, upstream_model);
    conclude_proposal(proposal);
}

static int check_proposal(const struct json *body, struct err *err)
{
    const char *source = NULL, *name = NULL;
    if (!body || json_read_str(body, "source", &source, err) < 0 ||
        json_read_str(body, "name", &name, err) < 0)
        return -1;
    if (str_empty(source))
        return fail_invalid(err, "source is missing: a catalogue name, OWNER/NAME[:QUANT], a GGUF "
                                 "file, a folder of safetensors or an endpoint's address");
    if (n_inspections == MAX_INSPECTIONS)
        return fail_as(err, ERR_OVERLOADED,
                       "%d models are being looked at" REMEDY "try again in a moment",
                       MAX_INSPECTIONS);
    return 0;
}

static void propose(struct http_call *call, void (*conclude)(struct proposal *proposal))
{
    struct err err;
    const struct json *body = http_json(call, &err);
    if (check_proposal(body, &err) < 0) {
        http_fail(call, &err);
        return;
    }
    struct proposal *proposal = xcalloc(1, sizeof *proposal);
    proposal->body = json_copy(body);
    proposal->conclude = conclude;
    n_inspections++;
    deferred_begin(&proposal->reply, call);
    proposal->inspection.source = json_str(proposal->body, "source", "");
    proposal->inspection.name = json_str(proposal->body, "name", NULL);
    proposal->inspection.done = on_inspected;
    inspect_source(&proposal->inspection);
}

void api_add_model(struct http_call *call)
{
    propose(call, conclude_add);
}

void api_plan_model(struct http_call *call)
{
    propose(call, conclude_plan);
}

static int change(struct member *member, const struct json *body, struct err *err)
{
    const struct assignment *assignment = &member->assignment;
    struct model_options options = assignment->options;
    if (!body || read_options(body, assignment->kind, NULL, &options, err) < 0 ||
        engine_check_change(assignment->name, assignment->kind, options.engine, err) < 0)
        return -1;
    if (!str_eq(json_str(body, "name", assignment->name), assignment->name) ||
        !str_eq(json_str(body, "source", assignment->source), assignment->source))
        return fail_invalid(err,
                            "a model keeps its name and source" REMEDY "add another model instead");
    char *before = model_options_load_text(&assignment->options);
    char *after = model_options_load_text(&options);
    bool is_planned_anew =
        !str_eq(before, after) && member->model.card && !member->claim.weightless;
    free(after);
    free(before);
    if ((is_planned_anew && hardware_is_known() &&
         check_feasible(&member->card.shape, &options, member->model.roles, member, err) < 0) ||
        store_key(member, body, err) < 0)
        return -1;
    member->assignment.options = options;
    member_derive(member);
    return 0;
}

void api_change_model(struct http_call *call)
{
    struct err err;
    struct member *member = api_member(call);
    if (!member)
        return;
    if (change(member, http_json(call, &err), &err) < 0)
        http_fail(call, &err);
    else
        save_and_reply(member, 200, call);
}

static void add_entry(const struct catalogue_entry *entry, struct json *json)
{
    const struct member *member = member_with_source(entry->name);
    json_set_str(json, "name", entry->name);
    json_set_str(json, "repository", entry->repository);
    json_set_str(json, "description", entry->description);
    json_set_str(json, "licence", entry->licence);
    json_set_str(json, "fim_family", str_empty(entry->fim_family) ? NULL : entry->fim_family);
    json_set(json, "roles", roles_to_json(entry->roles));
    json_set_int(json, "download_bytes", entry->download_bytes);
    json_set_str(json, "assigned_as", member ? member->model.name : NULL);
    struct json *fit = NULL;
    if (hardware_is_known()) {
        struct preview preview;
        struct model_options options = {0};
        preview_model(&entry->shape, &options, entry->roles, member, &preview);
        fit = preview_to_json(&preview);
    }
    json_set(json, "fit", fit);
}

void api_get_catalogue(struct http_call *call)
{
    size_t count;
    const struct catalogue_entry *entries = catalogue_entries(&count);
    struct json *json = json_new_object(), *models = json_set_array(json, "models");
    for (size_t i = 0; i < count; i++)
        add_entry(&entries[i], json_push_object(models));
    json_set(json, "hub", api_hub_json());
    http_reply_json(call, 200, json);
}
