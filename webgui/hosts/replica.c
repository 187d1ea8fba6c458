#include "webgui/hosts/replica.h"

#include "lib/common/clock.h"
#include "lib/common/random.h"
#include "webgui/fleet/step.h"
#include "webgui/hosts/bundles.h"
#include "webgui/hosts/replica_exit.h"
#include "webgui/hosts/view.h"
#include "webgui/queue/queue.h"
#include "webgui/records/events.h"

struct replica *replica_on(const struct host *host, const char *model)
{
    for (size_t i = 0; i < host->n_replicas; i++)
        if (str_eq(host->replicas[i]->bundle.name, model))
            return host->replicas[i];
    return NULL;
}

struct replica *replica_add(struct host *host, const struct member *member)
{
    if (host->n_replicas == MAX_TENANTS)
        return NULL;
    struct replica *replica = host->replicas[host->n_replicas++] = xcalloc(1, sizeof *replica);
    replica->host = host;
    replica->tenant.wanted = host->must_look = true;
    replica_configure(replica, member);
    return replica;
}

void replica_free(struct replica *replica)
{
    struct host *host = replica->host;
    size_t n_kept = 0;
    for (size_t i = 0; i < host->n_replicas; i++)
        if (host->replicas[i] != replica)
            host->replicas[n_kept++] = host->replicas[i];
    host->n_replicas = n_kept;
    host->must_look = true;
    free(replica);
}

void replica_configure(struct replica *replica, const struct member *member)
{
    struct tenant *tenant = &replica->tenant;
    const struct tenant *own = &member->tenant;
    tenant->shape = member->card.shape;
    tenant->goal = own->goal;
    /* The ids in `gpus` are of the server's cards. */
    tenant->gpus.cpu_only = own->gpus.cpu_only;
    tenant->n_offered_gpus = replica->host->machine.capacity.n_offered_gpus;
    tenant->pinned = own->pinned;
    tenant->idle_timeout_ms = own->idle_timeout_ms;
    tenant->busy = own->busy;
    tenant->busy_since_ms = own->busy_since_ms;
    tenant->last_used_ms = MAX(tenant->last_used_ms, own->busy_since_ms);

    char goal[JOIN_ID_SIZE];
    replica->bundle = bundle_of_model(member);
    fingerprint(goal, "%s %u %d %d %d", replica->bundle.version, member->model.roles,
                own->goal.context, own->goal.min_context, own->gpus.cpu_only);
    if (str_eq(goal, replica->goal))
        return;
    STR_COPY(replica->goal, goal);
    replica->host->must_look = true;
    replica_retry(replica);
}

bool replica_is_able(const struct replica *replica)
{
    return replica->allowed && !replica->host->lost && !replica->host->leaving &&
           replica->status.phase != PHASE_FAILED;
}

bool replica_serves(const struct replica *replica)
{
    return replica->tenant.residence == RESIDENCE_SERVING && !replica->retiring;
}

void replica_start(struct replica *replica, const struct plan *plan)
{
    struct tenant *tenant = &replica->tenant;
    random_hex(replica->tag, sizeof replica->tag);
    STR_COPY(replica->loaded_goal, replica->goal);
    tenant->plan = *plan;
    tenant->residence = RESIDENCE_LOADING;
    tenant->needs_gpu = plan->settings.n_gpus > 0;
    tenant->wanted = tenant->modest = replica->retiring = false;
    tenant->roomy_since_ms = 0;
    replica->reported_pid = 0;
    replica->host->must_look = true;
}

void replica_adopt(struct replica *replica, const struct json *entry)
{
    struct load_settings settings = {0};
    struct err ignored;
    const char *tag = json_str(entry, "tag", NULL);
    if (!join_id_is_valid(tag) || !str_eq(json_str(entry, "goal", NULL), replica->goal) ||
        load_settings_from_json(json_get(entry, "settings"), &settings, &ignored) < 0 ||
        !settings.context || !settings.parallel || !settings.micro_batch)
        return;
    struct plan plan = plan_memory(&replica->tenant.shape, &settings);
    replica_start(replica, &plan);
    STR_COPY(replica->tag, tag);
    replica->chosen = true;
    /* A process that runs has come after that exit, which is no news. */
    const struct json *job = json_get(entry, "job");
    if (json_int(job, "pid", 0))
        replica->last_exit_ms = json_int(json_get(job, "last_exit"), "time_ms", 0);
}

void replica_release_requests(struct replica *replica, enum err_code code, const char *cause)
{
    struct err why;
    err_set(&why, code, "%s on the host %s was lost during this request: %s; send it again",
            replica->bundle.name, replica->host->name, cause);
    queue_replica_ended(replica->bundle.name, replica, QUEUE_ANY_PID, &why);
}

void replica_lose_worker(struct replica *replica, const char *cause)
{
    replica_release_requests(replica, ERR_WORKER_LOST, cause);
    replica->reported_pid = 0;
    if (replica->tenant.residence == RESIDENCE_SERVING)
        replica->tenant.residence = RESIDENCE_LOADING;
}

static bool is_assigned(const struct replica *replica)
{
    enum residence residence = replica->tenant.residence;
    return residence == RESIDENCE_LOADING || residence == RESIDENCE_SERVING;
}

void replica_stop(struct replica *replica, const char *because)
{
    if (!is_assigned(replica))
        return;
    replica_lose_worker(replica, because);
    replica->tenant.residence = RESIDENCE_LEAVING;
    replica->retiring = false;
    replica->host->must_look = true;
    fleet_step_soon();
}

void replica_retry(struct replica *replica)
{
    /* A worker that has stepped down is replaced, as if its options had changed. */
    if (replica->tenant.ceiling.set)
        replica->loaded_goal[0] = '\0';
    replica->failed = replica->size_is_known = replica->tenant.ceiling.set = false;
    replica->trouble.cause[0] = '\0';
    replica->retry_at_ms = replica->proven.context = 0;
    replica->decision.move = MOVE_NONE;
    replica->tenant.wanted |= !is_assigned(replica);
}

struct json *replica_assignment(const struct replica *replica)
{
    if (!is_assigned(replica))
        return NULL;
    struct json *json = json_new_object();
    json_set_str(json, "model", replica->bundle.name);
    json_set_str(json, "version", replica->bundle.version);
    json_set_str(json, "goal", replica->loaded_goal);
    json_set_str(json, "tag", replica->tag);
    json_set(json, "settings", load_settings_to_json(&replica->tenant.plan.settings));
    return json;
}

void replica_follow(struct replica *replica, const struct json *entry)
{
    const struct json *job = json_get(entry, "job");
    replica->job_pid = (int)json_int(job, "pid", 0);
    if (replica->tenant.residence == RESIDENCE_LEAVING && !entry) {
        replica->tenant.residence = RESIDENCE_OUT;
        fleet_step_soon();
    }
    if (!is_assigned(replica))
        return;
    if (str_eq(json_str(entry, "tag", NULL), replica->tag))
        replica_judge(replica, entry);
    else if (replica->reported_pid)
        replica_lose_worker(replica, "the host has restarted");
}

static struct replica *with_tag(const char *model, const char *tag)
{
    HOST_EACH (host)
        for (size_t i = 0; i < host->n_replicas; i++) {
            struct replica *replica = host->replicas[i];
            if (str_eq(replica->tag, tag) && str_eq(replica->bundle.name, model))
                return replica;
        }
    return NULL;
}

int replica_check_worker(const struct replica *replica, const struct caller *caller,
                         struct err *err)
{
    if (!replica ? caller->kind == CALLER_HOST
                 : replica->host->token_id != host_token_of(caller) || !is_assigned(replica))
        return fail_as(err, ERR_CONFLICT, "this server has not assigned that job to this host");
    if (replica && replica->host->lost)
        return fail_as(err, ERR_CONFLICT, "the server has lost contact with this host's agent");
    return 0;
}

int replica_of_job(const char *model, const char *job, struct replica **replica, struct err *err)
{
    *replica = NULL;
    if (!str_starts_with(job, REPLICA_JOB_PREFIX) ||
        (*replica = with_tag(model, job + strlen(REPLICA_JOB_PREFIX))))
        return 0;
    return fail_as(err, ERR_CONFLICT, "this server has not assigned that job to any host");
}

unsigned replica_epoch(const struct replica *replica)
{
    return replica->host->epoch;
}

static void begin_serving(struct replica *replica)
{
    struct tenant *tenant = &replica->tenant;
    tenant->residence = RESIDENCE_SERVING;
    tenant->last_used_ms = monotonic_ms();
    tenant->wanted = replica->stepping_down = false;
    replica->proven.context = 0;
    replica->trouble.cause[0] = '\0';
    event_add(EVENT_INFO, "loaded", replica->bundle.name, replica_details(replica),
              "%s is serving on the host %s, with a context of %d", replica->bundle.name,
              replica->host->name, tenant->plan.settings.context);
}

void replica_report(struct replica *replica, int pid, const struct model_status *status)
{
    bool changed = replica->reported_pid != pid || replica->reported.phase != status->phase ||
                   replica->reported.progress != status->progress;
    replica->reported = *status;
    replica->reported_pid = pid;
    if (status->phase != PHASE_SERVING)
        replica->tenant.residence = RESIDENCE_LOADING;
    else if (replica->tenant.residence == RESIDENCE_LOADING)
        begin_serving(replica);
    if (changed)
        fleet_step_soon();
}

bool replica_takes(const struct replica *replica, const struct task *task)
{
    if (replica->retiring)
        return false;
    if (!task || !task->adapter)
        return true;
    struct bundle bundle = bundle_of_adapter(task->adapter, task->adapter_digest);
    return host_holds(replica->host, &bundle);
}
