#include "webgui/hosts/view.h"

#include "lib/common/units.h"
#include "webgui/hosts/bundles.h"
#include "webgui/hosts/join_tokens.h"
#include "webgui/hosts/rules.h"
#include "webgui/queue/queue.h"

#include <stdio.h>

#define SET_TEXT(array, ...) snprintf((array), sizeof(array), __VA_ARGS__)

struct json *replica_details(const struct replica *replica)
{
    struct json *details = json_new_object();
    json_set_str(details, "host", replica->host->name);
    return details;
}

static struct model_status in_phase(enum phase phase, const char *detail)
{
    struct model_status status = {.phase = phase};
    STR_COPY(status.detail, detail);
    return status;
}

static struct model_status troubled(enum phase phase, enum err_code code, const char *cause,
                                    const char *remedy)
{
    struct model_status status = {.phase = phase, .code = code};
    STR_COPY(status.cause, cause);
    STR_COPY(status.remedy, remedy);
    return status;
}

static struct model_status status_while_out(const struct replica *replica)
{
    const struct decision *decision = &replica->decision;
    if (replica->too_large)
        return troubled(PHASE_FAILED, decision->fit.why.code, decision->fit.why.message, "");
    if (!host_holds(replica->host, &replica->bundle))
        return host_bundle_status(replica->host, &replica->bundle);
    if (replica->no_room)
        return in_phase(PHASE_IDLE, "there is no room beside the host's other models");
    if (!replica->tenant.wanted)
        return in_phase(PHASE_IDLE, "");
    return in_phase(PHASE_WAITING, decision->move == MOVE_AWAIT_DEVICE
                                       ? "for memory that other programs hold"
                                       : "for memory");
}

static struct model_status status_of(const struct replica *replica)
{
    const struct verdict *trouble = &replica->trouble;
    enum residence residence = replica->tenant.residence;
    if (replica->host->lost)
        return in_phase(PHASE_WAITING, "for its host, which is out of contact");
    if (replica->failed)
        return troubled(PHASE_FAILED, trouble->code, trouble->cause, trouble->remedy);
    if (residence == RESIDENCE_LEAVING && replica->stepping_down)
        return troubled(PHASE_OUT_OF_MEMORY, ERR_OUT_OF_MEMORY, trouble->cause, trouble->remedy);
    if (residence == RESIDENCE_OUT)
        return status_while_out(replica);
    /* A worker has failed once its end has been judged, which may lead to a step down instead. */
    if (residence == RESIDENCE_LEAVING || replica->retiring ||
        (replica->reported_pid && replica->reported.phase > PHASE_SERVING))
        return in_phase(PHASE_WAITING, "for its worker to stop");
    return replica->reported_pid ? replica->reported
                                 : in_phase(PHASE_LOADING, "starting its worker");
}

void replica_describe(struct replica *replica)
{
    replica->status = status_of(replica);
    if (replica->status.phase == PHASE_SERVING)
        replica->status.progress = 1;
}

bool replica_is_shown(const struct replica *replica)
{
    return replica->chosen || replica->tenant.residence != RESIDENCE_OUT ||
           replica->status.phase == PHASE_FAILED;
}

/* The higher, the nearer to answering a request. */
static double nearness(const struct model_status *status)
{
    static const int ranks[N_PHASES] = {
        [PHASE_FAILED] = 0,     [PHASE_WAITING] = 1,       [PHASE_DOWNLOADING] = 2,
        [PHASE_CONVERTING] = 2, [PHASE_OUT_OF_MEMORY] = 3, [PHASE_IDLE] = 4,
        [PHASE_LOADING] = 5,    [PHASE_TEST_BATCH] = 6,    [PHASE_SERVING] = 7};
    return ranks[status->phase] + status->progress / 2;
}

/* Of those on hosts that are in contact; or NULL. */
static const struct replica *nearest_replica(const struct member *member)
{
    const struct replica *best = NULL;
    HOST_EACH (host) {
        const struct replica *replica = replica_on(host, member->model.name);
        if (!replica || host->lost || !replica_is_shown(replica))
            continue;
        if (replica_serves(replica) && replica->status.phase == PHASE_SERVING)
            return replica;
        if (!best || nearness(&replica->status) > nearness(&best->status))
            best = replica;
    }
    return best;
}

bool hosts_serve(const struct member *member)
{
    const struct replica *nearest = nearest_replica(member);
    return nearest && replica_serves(nearest);
}

bool hosts_can_serve(const struct member *member)
{
    const struct replica *nearest = nearest_replica(member);
    return nearest && nearest->status.phase != PHASE_FAILED;
}

static void tell_as_the_models(const struct replica *replica, struct model_status *status)
{
    const struct model_status *own = &replica->status;
    const char *host = replica->host->name;
    *status = *own;
    if (own->phase == PHASE_SERVING)
        SET_TEXT(status->device, "%s%sthe host %s", own->device, own->device[0] ? " of " : "",
                 host);
    else if (own->cause[0])
        SET_TEXT(status->cause, "on the host %s, %s", host, own->cause);
    else
        SET_TEXT(status->detail, "%s%son the host %s", own->detail, own->detail[0] ? ", " : "",
                 host);
}

void hosts_amend_status(const struct member *member, struct model_status *status)
{
    if (member->removed || !member->model.card || status->phase == PHASE_SERVING)
        return;
    const struct replica *nearest = nearest_replica(member);
    bool here = hosts_include_server(member);
    bool says_more = nearest && (nearest->status.phase == PHASE_SERVING ||
                                 (status->phase == PHASE_FAILED && hosts_can_serve(member)));
    if (nearest && (says_more || !here))
        tell_as_the_models(nearest, status);
    else if (!here)
        *status = in_phase(PHASE_WAITING, "for a worker host that may run it; `kennel host list` "
                                          "shows them, and `kennel host add NAME` adds one");
}

int hosts_context(const struct member *member, int own)
{
    bool own_counts = member->tenant.residence == RESIDENCE_SERVING;
    int least = own_counts ? own : 0, planned = own;
    HOST_EACH (host) {
        const struct replica *replica = replica_on(host, member->model.name);
        int context = replica ? replica->tenant.plan.settings.context : 0;
        if (replica && replica_serves(replica) && (!least || context < least))
            least = context;
        planned = planned ? planned : context;
    }
    return least ? least : planned;
}

static char *message_of(const struct replica *replica)
{
    const struct model_status *status = &replica->status;
    struct buf out = {0};
    if (status->cause[0])
        buf_printf(&out, "%s%s%s", status->cause, status->remedy[0] ? "; " : "", status->remedy);
    else if (status->phase == PHASE_WAITING)
        buf_printf(&out, "waiting %s", status->detail);
    else if (status->phase == PHASE_SERVING)
        buf_printf(&out, "serving%s%s", status->device[0] ? " on " : "", status->device);
    else if (status->phase == PHASE_IDLE)
        buf_printf(&out, "idle%s%s", status->detail[0] ? ": " : "", status->detail);
    else
        buf_printf(&out, "%s, %d%%", phase_name(status->phase), (int)(100 * status->progress));
    if (status->phase == PHASE_DOWNLOADING && status->total_bytes > 0)
        buf_printf(&out, " of %s", format_size(status->total_bytes).text);
    if (status->phase < PHASE_SERVING && status->phase != PHASE_WAITING && status->detail[0])
        buf_printf(&out, " (%s)", status->detail);
    if (status->phase < PHASE_SERVING && replica->trouble.cause[0])
        buf_printf(&out, "; before that, %s", replica->trouble.cause);
    return buf_detach(&out);
}

static struct json *replica_to_json(const struct replica *replica)
{
    const struct tenant *tenant = &replica->tenant;
    bool loaded = tenant->residence != RESIDENCE_OUT;
    struct json *json = replica_details(replica);
    char *message = message_of(replica);
    json_set_str(json, "model", replica->bundle.name);
    json_set_str(json, "phase", phase_name(replica->status.phase));
    json_set_number(json, "progress", replica->status.progress);
    json_set_str(json, "message", message);
    json_set(json, "pid", replica->job_pid ? json_new_int(replica->job_pid) : NULL);
    json_set_int(json, "context", loaded ? tenant->plan.settings.context : 0);
    json_set_int(json, "planned_bytes",
                 loaded ? tenant->plan.host.total + tenant->plan.gpu_bytes : 0);
    json_set_int(json, "running", (int64_t)queue_replica_count(replica->bundle.name, replica));
    struct plan_note costs[PLAN_MAX_NOTES];
    struct json *notes = json_set_array(json, "notes");
    for (size_t i = 0, n = loaded ? tenant_costs(tenant, &tenant->plan, costs) : 0; i < n; i++)
        json_push(notes, json_new_str(costs[i].text));
    free(message);
    return json;
}

void hosts_add_replicas(const struct member *member, struct json *model)
{
    struct json *placement =
        json_set(model, "placement", spread_rule_to_json(rule_of(member->model.name)));
    json_set_bool(placement, "on_server", hosts_include_server(member));
    json_set_bool(placement, "movable", model_can_have_replicas(member));
    struct json *replicas = json_set_array(model, "replicas");
    HOST_EACH (host) {
        const struct replica *replica = replica_on(host, member->model.name);
        if (replica && replica_is_shown(replica))
            json_set_str(json_push(replicas, replica_details(replica)), "phase",
                         phase_name(replica->status.phase));
    }
}

static const char *host_state(const struct host *host)
{
    return host->lost ? "lost" : host->leaving ? "leaving" : "up";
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
        json_set_str(json, "error", status.cause[0] ? status.cause : NULL);
    }
}

static struct json *host_to_json(const struct host *host)
{
    const struct join_token *token = join_token_with_id(host->token_id);
    const char *gpu_error = host->machine.report.gpu_error;
    struct occupants own = host_occupants(host);
    struct json *json = json_new_object();
    json_set_str(json, "name", host->name);
    json_set_str(json, "state", host_state(host));
    json_set_str(json, "address", host->address);
    json_set_str(json, "token", token ? token->name : NULL);
    json_set_str(json, "version", host->kennel_version);
    json_set_int(json, "joined_ms", host->joined_ms);
    json_set_int(json, "last_contact_ms", host->contact_ms);
    json_set_str(json, "gpu_error", gpu_error[0] ? gpu_error : NULL);
    json_set(json, "devices",
             host->has_devices ? machine_to_json(&host->machine, &own) : json_new_array());
    struct json *models = json_set_array(json, "models");
    for (size_t i = 0; i < host->n_replicas; i++)
        if (replica_is_shown(host->replicas[i]))
            json_push(models, replica_to_json(host->replicas[i]));
    add_missing_adapters(host, json_set_array(json, "missing_adapters"));
    return json;
}

struct json *hosts_to_json(void)
{
    struct json *hosts = json_new_array();
    HOST_EACH (host)
        json_push(hosts, host_to_json(host));
    return hosts;
}

void hosts_add_status(struct json *status)
{
    json_set(status, "hosts", hosts_to_json());
}
