#include "webgui/fleet/view.h"

#include "lib/common/clock.h"
#include "webgui/access/join_tokens.h"
#include "webgui/fleet/describe.h"
#include "webgui/fleet/engine.h"
#include "webgui/fleet/machine.h"
#include "webgui/fleet/notes.h"
#include "webgui/fleet/spread.h"

int64_t member_since_progress_ms(const struct member *member)
{
    enum phase phase = member->model.status.phase;
    bool at_rest = phase == PHASE_SERVING || phase == PHASE_IDLE || phase == PHASE_FAILED;
    return at_rest ? 0 : monotonic_ms() - member->progress_ms;
}

int64_t replica_planned_bytes(const struct replica *replica)
{
    const struct plan *plan = &replica->claim.plan;
    return replica_holds_memory(replica) ? plan->host.total + plan->gpu_bytes : 0;
}

static void set_text(struct json *json, const char *key, const char *text)
{
    json_set_str(json, key, str_empty(text) ? NULL : text);
}

static void set_known(struct json *json, const char *key, int64_t value)
{
    json_set(json, key, value > 0 ? json_new_int(value) : json_new_null());
}

/* The engine's own words may quote somebody's request, so `member_explain()` never has them. */
static void add_engine_error(const struct member *member, const char *words, struct json *json)
{
    char *own = member_message(member), *message = xasprintf("%s; its last error: %s", own, words);
    json_set_str(json, "message", message);
    json_set_str(json, "error", words);
    json_set_str(json, "error_code", err_code_name(member->model.status.failure.code));
    json_set_str(json, "cause", words);
    free(message);
    free(own);
}

static void add_standing(const struct member *member, const struct replica *speaker,
                         bool with_quotes, struct json *json)
{
    const struct model_status *status = &member->model.status;
    bool failed = status->phase == PHASE_FAILED || status->phase == PHASE_OUT_OF_MEMORY;
    char *message = member_message(member);
    json_set_str(json, "phase", phase_name(status->phase));
    json_set_number(json, "progress", status->progress);
    json_set_str(json, "message", message);
    json_set_str(json, "detail", status->detail);
    json_set_bool(json, "ready", member_is_ready(member));
    json_set_int(json, "since_progress_ms", member_since_progress_ms(member));
    set_known(json, "eta_ms", status->eta_ms);
    set_known(json, "bytes_per_second", status->bytes_per_second);
    set_known(json, "done_bytes", status->done_bytes);
    set_known(json, "total_bytes", status->total_bytes);
    json_set_str(json, "error", failed ? message : replica_trouble(speaker));
    json_set_str(json, "error_code", failed ? err_code_name(status->failure.code) : NULL);
    json_set_str(json, "cause", failed ? err_cause(&status->failure).text : NULL);
    /* Another engine has failed a request, and has answered none since. */
    if (status->failure.message[0] && status->phase <= PHASE_SERVING)
        add_engine_error(
            member,
            with_quotes
                ? err_cause(&status->failure).text
                : "its engine has failed a request; `kennel status` gives an admin the words",
            json);
    set_known(json, "retry_after_s", status->failure.retry_after_s);
    json_set_bool(json, "degraded", replica_is_degraded(speaker));
    json_set(json, "notes", replica_notes(speaker));
    replica_add_remedy(speaker, json);
    free(message);
}

static void add_mishap(const struct mishap *mishap, struct json *json)
{
    struct json *last = json_set(json, "last_failure", mishap->kind[0] ? json_new_object() : NULL);
    if (!mishap->kind[0])
        return;
    json_set_str(last, "kind", mishap->kind);
    json_set_int(last, "time_ms", mishap->time_ms);
    json_set_str(last, "message", mishap->message);
    json_set_str(last, "stderr_tail", mishap->stderr_tail);
}

static void add_card(const struct card *card, struct json *json)
{
    static const struct card none;
    card = card ? card : &none;
    set_text(json, "path", card->path);
    set_known(json, "file_bytes", card->file_bytes);
    set_known(json, "trained_context", card->shape.trained_context);
    set_text(json, "quantization", card->quantization);
    set_text(json, "licence", card->licence);
    set_text(json, "fim_family", card->fim_family);
}

static void add_replicas(const struct member *member, struct json *json)
{
    struct json *placement =
        json_set(json, "placement", spread_rule_to_json(rule_of(member->model.name)));
    json_set_bool(placement, "on_server", spread_allows(member, &fleet.server));
    json_set_bool(placement, "movable", engine_of(member)->runs_on_hosts);
    struct json *replicas = json_set_array(json, "replicas");
    int64_t warm_people = 0;
    REPLICA_OF (replica, member) {
        if (replica->state == REPLICA_SERVING && !replica->claim.plan.settings.embedding)
            warm_people += replica->claim.plan.settings.parallel;
        if (replica == member->local || !replica_is_shown(replica))
            continue;
        struct json *entry = json_push_object(replicas);
        json_set_str(entry, "host", replica->host->name);
        json_set_str(entry, "phase", phase_name(replica->status.phase));
    }
    set_known(json, "warm_people", warm_people);
}

struct json *member_to_json(const struct member *member, bool with_quotes)
{
    const struct model *model = &member->model;
    const struct replica *speaker = member_speaker(member);
    bool loaded = replica_planned_bytes(speaker) > 0;
    unsigned default_for = 0;
    for (enum role role = 0; role < N_ROLES; role++)
        default_for |= member_default_for(role) == member ? ROLE_BIT(role) : 0;
    struct json *json = assignment_to_json(&member->assignment);
    json_set(json, "roles", roles_to_json(model->roles));
    json_set(json, "default_for", roles_to_json(default_for));
    add_standing(member, speaker, with_quotes, json);
    add_mishap(&speaker->mishap, json);
    add_card(model->card, json);
    json_set_str(json, "engine", engine_name(model->engine));
    json_set(json, "endpoint", NULL);
    if (member_is_endpoint(member)) {
        struct json *endpoint = json_set_object(json, "endpoint");
        json_set_str(endpoint, "url", member->assignment.source);
        json_set_bool(endpoint, "key_set", member->endpoint.has_key);
    }
    set_known(json, "engine_pid", model->status.engine_pid);
    json_set_str(json, "job", model->card ? member->worker.name : member->pull.job.name);
    set_known(json, "pid", derived_job_pid(&member->worker));
    json_set_int(json, "planned_bytes", model->planned_bytes);
    json_set_int(json, "planned_gpu_bytes", model->planned_gpu_bytes);
    set_known(json, "used_gpu_bytes", loaded ? machine_gpu_bytes_of(speaker) : 0);
    json_set_int(json, "used_bytes", model->status.used_bytes);
    set_text(json, "device", model->status.device);
    json_set_int(json, "context", model->context);
    json_set(json, "plan", loaded ? plan_to_json(&speaker->claim.plan, NULL) : NULL);
    json_set_bool(json, "pinned", member->claim.pinned);
    json_set_bool(json, "busy", member->claim.busy);
    json_set_bool(json, "stand_in", member->stand_in_note[0]);
    set_known(json, "unload_at_ms", model->unload_at_ms);
    add_replicas(member, json);
    return json;
}

static struct json *replica_to_json(const struct replica *replica)
{
    struct json *json = json_new_object();
    char *message = replica_message(replica);
    json_set_str(json, "host", replica->host->name);
    json_set_str(json, "model", replica->member->model.name);
    json_set_str(json, "phase", phase_name(replica->status.phase));
    json_set_number(json, "progress", replica->status.progress);
    json_set_str(json, "message", message);
    set_known(json, "pid", replica->job_pid);
    json_set_int(json, "context",
                 replica_holds_memory(replica) ? replica->claim.plan.settings.context : 0);
    json_set_int(json, "planned_bytes", replica_planned_bytes(replica));
    json_set_int(json, "running", (int64_t)replica_count_requests(replica));
    json_set(json, "notes", replica_costs(replica, json_new_array()));
    free(message);
    return json;
}

/* Adapters that are not there yet, with how far each is. */
static void add_missing_adapters(const struct host *host, struct json *list)
{
    struct bundle bundle;
    struct err ignored;
    JSON_EACH (entry, host->bundles) {
        if (bundle_from_json(entry, &bundle, &ignored) < 0 || bundle.kind != BUNDLE_ADAPTER ||
            host_holds(host, &bundle))
            continue;
        struct model_status status = host_bundle_status(host, &bundle);
        struct json *json = json_push_object(list);
        json_set_str(json, "name", bundle.name);
        json_set_str(json, "phase", phase_name(status.phase));
        json_set_number(json, "progress", status.progress);
        set_text(json, "error", err_cause(&status.failure).text);
    }
}

static struct json *host_to_json(const struct host *host)
{
    const struct join_token *token = join_token_with_id(host->token_id);
    struct json *json = json_new_object();
    json_set_str(json, "name", host->name);
    json_set_str(json, "state", host->lost ? "lost" : host->leaving ? "leaving" : "up");
    json_set_str(json, "address", host->address);
    json_set_str(json, "token", token ? token->name : NULL);
    json_set_str(json, "version", host->kennel_version);
    json_set_int(json, "joined_ms", host->joined_ms);
    json_set_int(json, "last_contact_ms", host->contact_ms);
    set_text(json, "gpu_error", host->report.gpu_error);
    json_set(json, "devices", machine_to_json(host));
    struct json *models = json_set_array(json, "models");
    REPLICA_ON (replica, host)
        if (replica_is_shown(replica))
            json_push(models, replica_to_json(replica));
    add_missing_adapters(host, json_set_array(json, "missing_adapters"));
    return json;
}

struct json *hosts_to_json(void)
{
    struct json *hosts = json_new_array();
    HOST_EACH (host)
        if (!host_is_server(host))
            json_push(hosts, host_to_json(host));
    return hosts;
}
