#include "webgui/fleet/upstream.h"

#include <unistd.h>

#include "lib/card/endpoint.h"
#include "lib/common/clock.h"
#include "webgui/adapters/adapters.h"
#include "webgui/core/config.h"
#include "webgui/fleet/step.h"
#include "webgui/fleet/worker.h"
#include "webgui/records/events.h"

#define FIRST_RETRY_MS INT64_C(2000)
#define MAX_RETRY_DOUBLINGS 5

bool member_is_endpoint(const struct member *member)
{
    return member->assignment.kind == SOURCE_UPSTREAM;
}

bool member_is_upstream(const struct member *member)
{
    return member->model.engine != ENGINE_KENNEL;
}

static bool has_llama_server(void)
{
    char *path = llama_server_path();
    bool has = !llama_server_is_packaged() || access(path, X_OK) == 0;
    free(path);
    return has;
}

static void make_up_card(struct member *member)
{
    struct card *card = &member->card;
    *card = (struct card){.roles = member->model.roles,
                          .has_chat_template = member->model.roles & ROLE_BIT(ROLE_CHAT),
                          .shape.n_embedding = member->endpoint.dimensions};
    STR_COPY(card->name, member->model.name);
    STR_COPY(card->source, member->assignment.source);
    STR_COPY(card->fim_family, member->assignment.options.fim_family);
    member->model.card = card;
}

int fleet_check_takes_adapters(const struct model *model, struct err *err)
{
    if (model->engine == ENGINE_UPSTREAM)
        return fail_as(err, ERR_CONFLICT,
                       "an endpoint serves %s, and adapters need Kennel's own engine; choose a "
                       "model that runs here",
                       model->name);
    if (model->engine == ENGINE_LLAMA_SERVER)
        return fail_as(err, ERR_CONFLICT,
                       "llama-server serves %s, and adapters need Kennel's own engine; `kennel "
                       "model set %s --engine kennel` moves it there",
                       model->name, model->name);
    return 0;
}

static bool has_adapters(const struct model *model)
{
    for (size_t i = 0; i < adapters_count(); i++)
        if (strcasecmp(adapters_at(i)->model, model->name) == 0)
            return true;
    return false;
}

static enum engine engine_for(const struct member *member)
{
    const struct model *model = &member->model;
    if (member_is_endpoint(member))
        return ENGINE_UPSTREAM;
    if (member->assignment.options.engine != ENGINE_AUTO)
        return member->assignment.options.engine;
    if (!model->card || model->card->misfit == MISFIT_NONE)
        return ENGINE_KENNEL;
    /* A new card, as after a restore, must not take a model from the engine that its adapters need.
     */
    if (model->card->misfit != MISFIT_ARCHITECTURE && has_adapters(model))
        return ENGINE_KENNEL;
    return engine_choose(model->card, model->roles, has_llama_server());
}

void upstream_derive(struct member *member)
{
    enum engine engine = engine_for(member);
    member->must_reload |=
        engine != member->model.engine && member->tenant.residence != RESIDENCE_OUT;
    member->model.engine = engine;
    member->tenant.weightless = member_is_endpoint(member);
    if (member_is_endpoint(member))
        make_up_card(member);
}

int upstream_check_engine(const char *model, enum model_source_kind kind, enum engine wanted,
                          struct err *err)
{
    const struct adapter *active = adapters_active(model);
    if (!active || (kind != SOURCE_UPSTREAM && wanted != ENGINE_LLAMA_SERVER))
        return 0;
    return fail_as(err, ERR_CONFLICT,
                   "the adapter %s is active on %s, and only Kennel's own engine applies it; roll "
                   "it back first",
                   active->name, active->model);
}

void upstream_add_arguments(const struct member *member, struct json *arguments)
{
    struct json *json = model_options_to_json(&member->assignment.options);
    json_set(json, "roles", roles_to_json(member->model.roles));
    if (member_is_endpoint(member))
        json_set_str(json, "url", member->assignment.source);
    struct buf text = {0};
    json_print(&text, json);
    json_push(arguments, json_new_str("--options"));
    json_push(arguments, json_new_str(buf_str(&text)));
    buf_release(&text);
    json_free(json);
}

void upstream_follow(struct member *member)
{
    const struct tenant *tenant = &member->tenant;
    if (member_is_endpoint(member) && (tenant->wanted || tenant->busy || tenant->pinned) &&
        !member->failure.set && !member->removed && member->worker.state == DERIVED_NONE)
        worker_start(member, &(struct plan){0});
}

/* The event is stored, so it leaves out the engine's own words, which may quote a request. */
void upstream_note_report(struct member *member, const struct model_status *status)
{
    if (!member_is_upstream(member) || status->phase != PHASE_SERVING)
        return;
    const struct model_status *before = &member->reported;
    bool was_troubled = member->reported_pid && before->cause[0];
    if (status->cause[0] && !(was_troubled && before->code == status->code))
        event_add(EVENT_WARNING, "upstream_error", member->model.name, NULL,
                  "%s: its %s has failed a request (%s); `kennel status` has its last error",
                  member->model.name, member_is_endpoint(member) ? "endpoint" : "llama-server",
                  err_code_name(status->code));
    member->endpoint.context = status->context;
    member->endpoint.dimensions = status->dimensions;
    member->endpoint.failures = 0;
    upstream_derive(member);
}

bool upstream_note_failure(struct member *member, const struct verdict *verdict)
{
    if (!member_is_endpoint(member))
        return true;
    int failures = member->endpoint.failures++;
    int64_t asked_ms = member->last_words.retry_after_s * INT64_C(1000), now_ms = monotonic_ms();
    member->endpoint.quiet_until_ms = now_ms + asked_ms;
    member->failure.retry_at_ms =
        now_ms + MAX(FIRST_RETRY_MS << MIN(failures, MAX_RETRY_DOUBLINGS), asked_ms);
    bool is_news = failures == 0 || verdict->code != member->endpoint.failed_with;
    member->endpoint.failed_with = verdict->code;
    return is_news;
}

bool upstream_may_retry_early(const struct member *member)
{
    return member_is_endpoint(member) && monotonic_ms() >= member->endpoint.quiet_until_ms;
}

int upstream_set_key(struct member *member, const char *key, struct err *err)
{
    if (endpoint_key_write(config.data_dir, member->model.name, member->assignment.source, key,
                           err) < 0)
        return -1;
    member->endpoint.has_key = key[0];
    member->must_reload = true;
    member_retry(member);
    return 0;
}

void upstream_add_json(const struct member *member, struct json *json)
{
    json_set_str(json, "engine", engine_name(member->model.engine));
    if (!member_is_endpoint(member)) {
        json_set(json, "endpoint", NULL);
        return;
    }
    struct json *endpoint = json_set_object(json, "endpoint");
    json_set_str(endpoint, "url", member->assignment.source);
    json_set_bool(endpoint, "key_set", member->endpoint.has_key);
}

const char *upstream_engine_note(const struct member *member)
{
    const struct model *model = &member->model;
    if (!model->card || member_is_endpoint(member))
        return NULL;
    if (member->assignment.options.engine == ENGINE_LLAMA_SERVER)
        return "Served by llama-server, as its engine option says.";
    return engine_choice_note(model->card, model->roles, model->engine);
}
