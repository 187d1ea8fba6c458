#include "webgui/fleet/member.h"

#include <strings.h>
#include <sys/stat.h>

#include "lib/card/endpoint.h"
#include "lib/common/clock.h"
#include "webgui/core/config.h"
#include "webgui/fleet/describe.h"
#include "webgui/fleet/hardware.h"
#include "webgui/fleet/step.h"
#include "webgui/fleet/upstream.h"
#include "webgui/fleet/worker.h"
#include "webgui/hosts/hosts.h"
#include "webgui/queue/queue.h"
#include "webgui/records/events.h"

#define FILE_CHECK_INTERVAL_MS 1000
#define BUSY_DEVICE_PATIENCE_MS 30000
#define TEXT_ROLES (ROLE_BIT(ROLE_COMPLETION) | ROLE_BIT(ROLE_CHAT))

struct fleet_settings fleet_settings;

static struct member *members[FLEET_MAX_MODELS];
static size_t n_members;

size_t member_count(void)
{
    return n_members;
}

struct member *member_at(size_t index)
{
    return index < n_members ? members[index] : NULL;
}

static size_t index_of(const struct member *member)
{
    for (size_t i = 0; i < n_members; i++)
        if (members[i] == member)
            return i;
    BUG("%s is not a member", member->model.name);
}

struct member *member_after(const struct member *member)
{
    return member_at(index_of(member) + 1);
}

struct member *member_named(const char *name)
{
    for (size_t i = 0; name && i < n_members; i++)
        if (strcasecmp(members[i]->model.name, name) == 0)
            return members[i];
    return NULL;
}

struct member *member_with_source(const char *source)
{
    MEMBER_EACH (member)
        if (!member->removed && str_eq(member->assignment.source, source))
            return member;
    return NULL;
}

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
    if (n_members == FLEET_MAX_MODELS) {
        err_set(err, ERR_CONFLICT, "Kennel serves at most %d models; remove one first",
                FLEET_MAX_MODELS);
        return NULL;
    }
    struct member *member = members[n_members++] = xcalloc(1, sizeof *member);
    member->assignment = *assignment;
    STR_COPY(member->model.name, assignment->name);
    member->model.added_ms = assignment->added_ms;
    member->progress_ms = member->tenant.last_used_ms = monotonic_ms();
    member->tenant.wanted = true;
    member->endpoint.has_key = has_stored_key(assignment);
    derived_job_init(&member->pull, "models", assignment->name);
    derived_job_init(&member->worker, "infer", assignment->name);
    if (!is_folder_to_check(assignment) &&
        assignment_read_card(assignment, config.data_dir, &member->card))
        member->model.card = &member->card;
    member_derive(member);
    member_describe(member);
    fleet_step_soon();
    return member;
}

void member_remove(struct member *member)
{
    struct err why;
    err_set(&why, ERR_MODEL_NOT_FOUND, "the model %s has been removed", member->model.name);
    queue_fail_model(member->model.name, &why);
    member->removed = true;
    member->tenant.wanted = false;
    derived_job_drop(&member->pull);
    worker_stop(member, "it is being removed");
    member_describe(member);
}

void member_free(struct member *member)
{
    for (size_t i = index_of(member); i + 1 < n_members; i++)
        members[i] = members[i + 1];
    members[--n_members] = NULL;
    free(member);
}

/* The roles that it can fill, or its best guess at them before it has a card. */
static unsigned member_abilities(const struct member *member)
{
    const struct catalogue_entry *entry = assignment_entry(&member->assignment);
    if (member->model.card)
        return member->card.roles;
    return entry ? entry->roles : TEXT_ROLES;
}

static unsigned roles_of(const struct member *member)
{
    const struct assignment *assignment = &member->assignment;
    const struct catalogue_entry *entry = assignment_entry(assignment);
    if (assignment->options.roles || assignment->origin >= ORIGIN_DEFAULT)
        return assignment->options.roles | member->default_roles;
    if (member_is_endpoint(member))
        return ROLE_BIT(ROLE_CHAT);
    return entry ? entry->roles : member_abilities(member);
}

void tenant_configure(struct tenant *tenant, const struct model_options *options, unsigned roles)
{
    tenant->goal = (struct plan_goal){.completion = roles & ROLE_BIT(ROLE_COMPLETION),
                                      .chat = roles & ROLE_BIT(ROLE_CHAT),
                                      .embedding = roles & ROLE_BIT(ROLE_EMBEDDING),
                                      .context = options->context,
                                      .min_context = options->min_context};
    tenant->gpus = options->gpus;
    tenant->n_offered_gpus = hardware_capacity()->n_offered_gpus;
    tenant->pinned = options->pinned;
    bool own = options->idle_timeout_ms != TIMEOUT_UNSET;
    tenant->idle_timeout_ms = own ? options->idle_timeout_ms : fleet_settings.idle_timeout_ms;
}

void member_derive(struct member *member)
{
    member->model.roles = roles_of(member);
    tenant_configure(&member->tenant, &member->assignment.options, member->model.roles);
    member->model.gpus = &member->assignment.options.gpus;
    member->model.bars_sources =
        member_is_endpoint(member) && !member->assignment.options.allow_sources;
    upstream_derive(member);
    if (member->model.card)
        member->tenant.shape = member->card.shape;
    member->tenant.shape.under_llama_server = member->model.engine == ENGINE_LLAMA_SERVER;
}

void member_set_options(struct member *member, const struct model_options *options)
{
    bool changed = !model_options_load_alike(&member->assignment.options, options);
    member->assignment.options = *options;
    member_derive(member);
    if (changed) {
        member->must_reload = true;
        member_retry(member);
    }
    member_describe(member);
    fleet_step_soon();
}

/* Changes whenever the user's file does; 0 for no file. */
static int64_t file_stamp(const struct assignment *assignment)
{
    struct stat info;
    if (assignment->kind != SOURCE_GGUF || stat(assignment->source, &info) < 0)
        return 0;
    return info.st_ctim.tv_sec * 1000 + info.st_ctim.tv_nsec / 1000000 + info.st_size;
}

void member_note_mishap(struct member *member, const char *kind, const char *message,
                        const char *stderr_tail)
{
    struct mishap *mishap = &member->mishap;
    const char *tail = stderr_tail ? stderr_tail : "";
    size_t len = strlen(tail), room = sizeof mishap->stderr_tail - 1;
    *mishap = (struct mishap){.time_ms = wall_ms()};
    STR_COPY(mishap->kind, kind);
    STR_COPY(mishap->message, message);
    STR_COPY(mishap->stderr_tail, tail + (len > room ? len - room : 0));
    member->served = false;
}

void member_fail(struct member *member, const struct verdict *verdict, const char *stderr_tail)
{
    member->failure = (struct failure){
        .set = true, .verdict = *verdict, .file_stamp = file_stamp(&member->assignment)};
    member->stepping_down = false;
    bool is_news = upstream_note_failure(member, verdict);
    member_note_mishap(member, "failed", verdict->cause, stderr_tail);
    member_describe(member);

    struct err why;
    member_explain(member, &why);
    if (hosts_can_serve(member))
        err_set(&why, verdict->code, "%s has failed on the server, and is left to worker hosts: %s",
                member->model.name, verdict->cause);
    else
        queue_fail_model(member->model.name, &why);
    fleet_step_soon();
    /* The stand-in's own event tells of this. */
    if (!is_news ||
        (member->assignment.origin == ORIGIN_DEFAULT && verdict->code == ERR_HUB_REFUSED))
        return;
    struct json *details = json_new_object();
    json_set_str(details, "stderr_tail", stderr_tail);
    member_add_remedy(member, details);
    event_add(EVENT_ERROR, "failed", member->model.name, details, "%s", why.message);
}

void member_fail_with(struct member *member, const struct err *err, const char *remedy)
{
    struct verdict verdict = {.kind = VERDICT_FAILED, .code = err->code};
    STR_COPY(verdict.cause, err->message);
    STR_COPY(verdict.remedy, remedy);
    member_fail(member, &verdict, NULL);
}

void member_retry(struct member *member)
{
    if (member->failure.set) {
        derived_job_drop(&member->pull);
        worker_stop(member, "it is being retried");
    }
    hosts_pass_wish(member, HOSTS_RETRY);
    member->must_reload |= member->tenant.ceiling.set;
    member->failure.set = member->tenant.ceiling.set = false;
    member->proven.context = 0;
    member->busy_tries = 0;
    member->busy_retry_ms = 0;
    member->decision.move = MOVE_NONE;
    member->tenant.wanted |= member->tenant.residence != RESIDENCE_SERVING;
    member_describe(member);
    fleet_step_soon();
}

void member_retry_if_changed(struct member *member)
{
    int64_t now_ms = monotonic_ms();
    if (!member->failure.set || now_ms - member->file_checked_ms < FILE_CHECK_INTERVAL_MS)
        return;
    member->file_checked_ms = now_ms;
    if (file_stamp(&member->assignment) != member->failure.file_stamp ||
        upstream_may_retry_early(member)) {
        member->failure.retry_at_ms = now_ms;
        fleet_step_soon();
    }
}

bool member_device_is_long_busy(const struct member *member)
{
    return member->busy_tries && member->tenant.residence == RESIDENCE_OUT &&
           fleet_is_due(member->busy_since_ms + BUSY_DEVICE_PATIENCE_MS);
}
