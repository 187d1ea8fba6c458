#include "webgui/fleet/member.h"

#include "lib/card/endpoint.h"
#include "lib/common/clock.h"
#include "webgui/core/config.h"
#include "webgui/fleet/describe.h"
#include "webgui/fleet/engine.h"
#include "webgui/fleet/replica.h"
#include "webgui/fleet/spread.h"

#define FILE_CHECK_INTERVAL_MS 1000

/* Only kennel-models can tell whether a user's safetensors have changed since their conversion. */
static bool is_folder_to_check(const struct assignment *assignment)
{
    struct model_source source;
    struct err err;
    return assignment->kind == SOURCE_SAFETENSORS &&
           model_source_parse(assignment->source, &source, &err) == 0;
}

static bool has_stored_key(const struct assignment *assignment)
{
    char *key = NULL;
    struct err ignored;
    if (assignment->kind == SOURCE_UPSTREAM)
        endpoint_key_read(config.data_dir, assignment->name, assignment->source, &key, &ignored);
    bool has = key;
    free(key);
    return has;
}

struct member *member_add(const struct assignment *assignment, struct err *err)
{
    if (fleet.members.count == FLEET_MAX_MODELS) {
        err_set(err, ERR_CONFLICT, "Kennel serves at most %d models" REMEDY "remove one first",
                FLEET_MAX_MODELS);
        return NULL;
    }
    struct member *member = xcalloc(1, sizeof *member);
    list_append(&fleet.members, &member->link);
    member->assignment = *assignment;
    STR_COPY(member->model.name, assignment->name);
    member->model.added_ms = assignment->added_ms;
    member->model.gpus = &member->assignment.options.gpus;
    member->progress_ms = monotonic_ms();
    member->endpoint.has_key = has_stored_key(assignment);
    runner_init(&member->pull, "models", assignment->name,
                data_path("run/models/%s.json", assignment->name));
    member->pull.model = member->model.name;
    derived_job_init(&member->worker, "infer", assignment->name);
    if (!is_folder_to_check(assignment) &&
        assignment_read_card(assignment, config.data_dir, &member->card))
        member->model.card = &member->card;
    member->local = replica_add(&fleet.server, member);
    member_derive(member);
    return member;
}

void member_remove(struct member *member)
{
    struct err why;
    err_set(&why, ERR_MODEL_NOT_FOUND, "the model %s has been removed", member->model.name);
    fleet.hooks.fail_requests(member->model.name, &why);
    member->removed = true;
    runner_stop(&member->pull);
    REPLICA_OF (replica, member)
        replica_handle(replica, UPON_UNLOAD, "it is being removed");
    member_describe(member);
}

void member_free(struct member *member)
{
    REPLICA_OF (replica, member)
        replica_free(replica);
    runner_release(&member->pull);
    rule_forget(member->model.name);
    list_remove(&fleet.members, &member->link);
    free(member);
}

/* Before it has a card, this is a guess. */
static unsigned roles_of(const struct member *member)
{
    const struct assignment *assignment = &member->assignment;
    const struct catalogue_entry *entry = assignment_entry(assignment);
    if (assignment->options.roles || assignment->origin >= ORIGIN_DEFAULT)
        return assignment->options.roles | member->default_roles;
    return member_is_endpoint(member) ? ROLE_BIT(ROLE_CHAT)
           : entry                    ? entry->roles
           : member->model.card       ? member->card.roles
                                      : ROLE_BIT(ROLE_COMPLETION) | ROLE_BIT(ROLE_CHAT);
}

void claim_configure(struct claim *claim, const struct model_options *options, unsigned roles)
{
    claim->goal = (struct plan_goal){.completion = roles & TYPING_ROLES,
                                     .chat = roles & ROLE_BIT(ROLE_CHAT),
                                     .embedding = roles & ROLE_BIT(ROLE_EMBEDDING),
                                     .context = options->context,
                                     .min_context = options->min_context};
    claim->gpus = options->gpus;
    claim->n_offered_gpus = fleet.server.capacity.n_offered_gpus;
    claim->pinned = options->pinned;
    bool own = options->idle_timeout_ms != TIMEOUT_UNSET;
    claim->idle_timeout_ms = own ? options->idle_timeout_ms : fleet.idle_timeout_ms;
}

/* Returns whether the goal has changed. */
static bool derive_goal(struct member *member)
{
    const struct card *card = &member->card;
    char before[JOIN_ID_SIZE], *options = model_options_load_text(&member->assignment.options);
    STR_COPY(before, member->goal);
    member->bundle = (struct bundle){.kind = BUNDLE_MODEL};
    STR_COPY(member->bundle.name, member->model.name);
    fleet_fingerprint(member->bundle.version, "%s %s %lld %lld%s", card->source, card->sha256,
                      (long long)card->file_bytes, (long long)card->modified_ms,
                      member->model.engine == ENGINE_VLLM ? " safetensors" : "");
    fleet_fingerprint(member->goal, "%s %u %d %s", member->bundle.version, member->model.roles,
                      member->model.engine, options);
    free(options);
    return !str_eq(before, member->goal);
}

void member_derive(struct member *member)
{
    struct model *model = &member->model;
    model->roles = roles_of(member);
    model->bars_sources = member_is_endpoint(member) && !member->assignment.options.allow_sources;
    claim_configure(&member->claim, &member->assignment.options, model->roles);
    model->engine = engine_for(member);
    /* A pull of what is on disk adds the safetensors. */
    if (model->card && model->engine == ENGINE_VLLM && member->assignment.kind == SOURCE_HUB &&
        !engine_vllm_has_weights(model->card))
        model->card = NULL;
    member->claim.shape = member->card.shape;
    if (engine_of(member)->plan)
        engine_of(member)->plan(member);
    REPLICA_OF (replica, member)
        replica_configure(replica);
    member->local->chosen = member->local->allowed;
    if (derive_goal(member))
        member_retry(member);
    member_describe(member);
    fleet_wake();
}

int member_set_key(struct member *member, const char *key, struct err *err)
{
    if (endpoint_key_write(config.data_dir, member->model.name, member->assignment.source, key,
                           err) < 0)
        return -1;
    member->endpoint.has_key = key[0];
    member->local->loaded_goal[0] = '\0';
    member_retry(member);
    return 0;
}

void member_demand(struct member *member)
{
    REPLICA_OF (replica, member)
        replica_handle(replica, UPON_DEMAND, NULL);
}

void member_retry(struct member *member)
{
    if (member->removed)
        return;
    REPLICA_OF (replica, member)
        replica_retry(replica);
    member_describe(member);
}

void member_retry_if_changed(struct member *member)
{
    int64_t now_ms = monotonic_ms();
    if (!replica_traits(member->local).failed ||
        now_ms - member->file_checked_ms < FILE_CHECK_INTERVAL_MS)
        return;
    member->file_checked_ms = now_ms;
    if (assignment_file_stamp(&member->assignment) != member->file_stamp ||
        (member_is_endpoint(member) && now_ms >= member->endpoint.quiet_until_ms)) {
        member->local->retry_at_ms = now_ms;
        fleet_wake();
    }
}
