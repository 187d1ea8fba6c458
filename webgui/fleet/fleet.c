/* The fleet as the dialects and the queue use it. */
#include "webgui/fleet/fleet.h"

#include "lib/common/clock.h"
#include "webgui/fleet/describe.h"
#include "webgui/fleet/engine.h"
#include "webgui/fleet/member.h"
#include "webgui/fleet/process.h"

/* The round after a model's last request is put off until the reply has left. */
#define IDLE_ROUND_DELAY_MS 10
/* A model's only worker may drain for as long as a long chat lasts. It then goes on taking
 * completions, with pauses in which it can run empty. */
#define DRAIN_PAUSE_MS 3000
#define DRAIN_PERIOD_MS 10000

size_t fleet_count(void)
{
    size_t count = 0;
    MEMBER_EACH (member)
        count += !member->removed;
    return count;
}

const struct model *fleet_at(size_t index)
{
    MEMBER_EACH (member)
        if (!member->removed && index-- == 0)
            return &member->model;
    return NULL;
}

const struct model *fleet_find(const char *name)
{
    const struct member *member = member_find(name);
    return member ? &member->model : NULL;
}

/* A model that writes text does so for any request that names it, whichever role it was given. */
static bool can_fill(const struct model *model, enum role role)
{
    bool embeds = model->roles & ROLE_BIT(ROLE_EMBEDDING);
    return !model->card || embeds == (role == ROLE_EMBEDDING);
}

const struct model *fleet_resolve(const char *name, enum role role, struct err *err)
{
    const struct member *member = str_empty(name) ? member_default_for(role) : member_find(name);
    const struct model *model = member ? &member->model : NULL;
    if (!model && (fleet.pending_defaults & ROLE_BIT(role))) {
        err_set(err, ERR_MODEL_NOT_READY,
                "the default model is waiting for the devices to be measured; 0%%");
        err->retry_after_s = 1;
    } else if (!model) {
        member_explain_absence(name, role, err);
    } else if (!can_fill(model, role)) {
        err_set(err, ERR_INVALID_REQUEST, "%s is %s embedding model, so it cannot do %s",
                model->name, role == ROLE_EMBEDDING ? "not an" : "an", role_name(role));
        return NULL;
    }
    return model;
}

void fleet_explain(const char *name, struct err *err)
{
    const struct member *member = member_assigned(name);
    if (member)
        member_explain(member, err);
    else
        member_explain_absence(name, ROLE_COMPLETION, err);
}

int fleet_check_takes_adapters(const struct model *model, struct err *err)
{
    return engine_check_takes_adapters(model, err);
}

void fleet_release(const char *name)
{
    struct member *member = member_named(name);
    if (!member || member->claim.pinned || member->claim.busy ||
        member->model.status.phase != PHASE_SERVING)
        return;
    member->must_unload = true;
    fleet_wake();
}

int fleet_admit(const char *name, struct err *err)
{
    struct member *member = member_assigned(name);
    if (member)
        member_retry_if_changed(member);
    if (!member || !member->model.card || member->model.status.phase == PHASE_FAILED ||
        member_is_stuck(member)) {
        fleet_explain(name, err);
        return -1;
    }
    /* It loads even if this request gives up first. */
    if (member->model.status.phase != PHASE_SERVING)
        member_demand(member);
    return 0;
}

void fleet_set_demand(const char *name, size_t n_requests)
{
    struct member *member = member_named(name);
    if (!member || member->claim.busy == (n_requests > 0))
        return;
    member->claim.busy = member->local->claim.busy = n_requests > 0;
    member->claim.busy_since_ms = monotonic_ms();
    if (member->model.status.phase != PHASE_SERVING)
        fleet_wake();
    else if (!member->claim.busy || member->replicas.count > 1)
        fleet_wake_at(member->claim.busy_since_ms + IDLE_ROUND_DELAY_MS);
}

int64_t fleet_busy_timeout_ms(const char *name)
{
    const struct member *member = member_named(name);
    int64_t own_ms = member ? member->assignment.options.busy_timeout_ms : TIMEOUT_UNSET;
    return own_ms == TIMEOUT_UNSET ? fleet.busy_timeout_ms : own_ms;
}

int replica_of_job(const char *model, const char *job, struct replica **found, struct err *err)
{
    const struct member *member = member_named(model);
    if (!member)
        return fail_as(err, ERR_CONFLICT, "this server has no model %.128s", model);
    const char *tag =
        str_starts_with(job, REPLICA_JOB_PREFIX) ? job + strlen(REPLICA_JOB_PREFIX) : "";
    REPLICA_OF (replica, member) {
        *found = replica;
        if (replica == member->local
                ? str_eq(job, member->worker.name) && member->worker.state != DERIVED_NONE
                : tag[0] && str_eq(tag, replica->tag))
            return 0;
    }
    return fail_as(err, ERR_CONFLICT, "this server has not assigned the job %.160s", job);
}

int replica_check_worker(const struct replica *replica, const struct caller *caller,
                         struct err *err)
{
    const struct host *host = replica->host;
    if (host->token_id != (caller->kind == CALLER_HOST ? caller->key_id : 0) ||
        (!host_is_server(host) && !replica_traits(replica).has_job))
        return fail_as(err, ERR_CONFLICT, "this server has not assigned that job to this host");
    if (host->lost)
        return fail_as(err, ERR_CONFLICT, "the server has lost contact with this host's agent");
    return 0;
}

unsigned replica_epoch(const struct replica *replica)
{
    return replica->host->epoch;
}

int replica_report(struct replica *replica, int pid, const struct model_status *status)
{
    return replica_take_report(replica, pid, status);
}

bool replica_takes(const struct replica *replica, const struct task *task)
{
    bool is_open = replica->state == REPLICA_SERVING;
    if (replica->state == REPLICA_DRAINING && replica->chosen && !replica_is_relieved(replica))
        is_open = (!task || task_priority(task) == PRIORITY_COMPLETION) &&
                  (monotonic_ms() - replica->state_since_ms) % DRAIN_PERIOD_MS >= DRAIN_PAUSE_MS;
    if (!is_open || !task || !task->adapter)
        return is_open;
    struct bundle bundle = bundle_of_adapter(task->adapter, task->adapter_digest);
    return host_holds(replica->host, &bundle);
}

bool fleet_ready(void)
{
    MEMBER_EACH (member)
        if (!member_is_ready(member))
            return false;
    return !fleet.pending_defaults;
}
