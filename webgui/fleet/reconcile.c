/* The fleet's start, and its one round: that looks at how things are, and does what is missing.
 * fleet_wake() asks for it. */
#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/core/config.h"
#include "webgui/fleet/aliases.h"
#include "webgui/fleet/defaults.h"
#include "webgui/fleet/describe.h"
#include "webgui/fleet/fleet.h"
#include "webgui/fleet/hardware.h"
#include "webgui/fleet/inspect.h"
#include "webgui/fleet/machine.h"
#include "webgui/fleet/member.h"
#include "webgui/fleet/pull.h"
#include "webgui/fleet/removal.h"
#include "webgui/fleet/replica.h"
#include "webgui/fleet/snapshot.h"
#include "webgui/fleet/spread.h"
#include "webgui/jobs/run_folder.h"

/* How often a worker that is to stop is asked whether it still holds requests. */
#define DRAIN_CHECK_MS 100

static void follow_member(struct member *member)
{
    const struct replica *local = member->local;
    if (replica_traits(local).failed && local->retry_at_ms && fleet_is_due(local->retry_at_ms))
        member_retry(member);
    pull_follow(member);
    /* The admin's wish waits until the model has answered the requests that it has. */
    if (member->must_unload && !member->claim.busy) {
        member->must_unload = false;
        REPLICA_OF (replica, member)
            replica_handle(replica, UPON_UNLOAD, "it was unloaded");
    }
}

/* Finds out whether a model fits a worker host, before its files are copied there. */
static void measure(struct replica *replica)
{
    const struct host *host = replica->host;
    if (replica->chosen || replica->measured_ms == host->report_ms || !host->report_ms ||
        replica_holds_memory(replica))
        return;
    struct plan_budget room = machine_room_beside_pinned(host, host->capacity.limit);
    struct fit *fit = &replica->decision.fit;
    bool fits = claim_check_gpus(&replica->claim, &room, &fit->why) == 0 &&
                claim_fit(&replica->claim, &room, fit) == 0;
    replica->decision.move = fits ? MOVE_NONE : MOVE_REFUSE_SIZE;
    replica->measured_ms = host->report_ms;
}

static struct candidate candidate_of(struct replica *replica)
{
    const struct host *host = replica->host;
    measure(replica);
    replica_describe(replica);
    struct plan_budget room = machine_room(host, NULL);
    int n_gpus = host->capacity.n_offered_gpus;
    struct candidate candidate = {.able = replica->allowed && host->report_ms && !host->lost &&
                                          !host->leaving && replica->status.phase != PHASE_FAILED,
                                  .serving = replica->state == REPLICA_SERVING,
                                  .chosen = replica->chosen,
                                  .has_gpu = n_gpus > 0,
                                  .free_bytes = n_gpus ? 0 : room.host_bytes};
    for (int g = 0; g < n_gpus; g++)
        candidate.free_bytes += room.gpus[g].bytes;
    return candidate;
}

static void set_chosen(struct replica *replica, bool chosen)
{
    /* A lost host keeps its worker, in case it is still needed when the host returns. */
    if (replica->chosen == chosen || (replica->host->lost && replica->allowed))
        return;
    replica->chosen = chosen;
    replica->host->must_sync = true;
    if (chosen)
        replica_handle(replica, UPON_DEMAND, NULL);
}

static bool has_replica(const struct host *host, const struct member *member)
{
    REPLICA_ON (replica, host)
        if (replica->member == member)
            return true;
    return false;
}

/* The server runs each model that it may, and worker hosts make up the number. */
static void choose_hosts(struct member *member)
{
    struct replica *local = member->local;
    HOST_EACH (host)
        if (member->model.card && !has_replica(host, member) && spread_allows(member, host))
            replica_add(host, member);
    REPLICA_OF (replica, member)
        replica_configure(replica);
    set_chosen(local, local->allowed);

    struct candidate *candidates = xcalloc(member->replicas.count, sizeof *candidates);
    size_t count = 0, wanted = rule_of(member->model.name)->n_replicas;
    REPLICA_OF (replica, member)
        if (replica != local)
            candidates[count++] = candidate_of(replica);
    spread_choose(candidates, count,
                  wanted ? wanted - (local->chosen && replica_is_viable(local)) : HOSTS_MAX);
    count = 0;
    REPLICA_OF (replica, member)
        if (replica != local)
            set_chosen(replica, candidates[count++].chosen);
    free(candidates);
}

/* Why its worker should stop once it has answered what it holds, or NULL. */
static const char *reason_to_drain(const struct replica *replica)
{
    /* It stays until another host has taken over, if one is on its way to. */
    bool hands_over = replica->state == REPLICA_SERVING && !replica->host->leaving &&
                      !replica_is_relieved(replica) && replica_has_backup(replica);
    if (!replica->chosen && !hands_over)
        return "it is left to other hosts";
    if (!str_eq(replica->loaded_goal, replica->member->goal))
        return "its settings have changed";
    return host_holds(replica->host, &replica->member->bundle) ? NULL
                                                               : "the host has lost its files";
}

/* Whether the report shows that other programs have taken GPU memory that its plan counts on. A
 * worker that is loading may itself take a little more than was planned. */
static bool has_lost_its_room(const struct replica *replica)
{
    const struct plan *plan = &replica->claim.plan;
    struct plan_budget room = machine_room(replica->host, replica);
    for (int g = 0; g < plan->settings.n_gpus; g++)
        if (device_find_gpu(&replica->host->report, plan->settings.gpus[g]) &&
            budget_on_device(&room, plan->settings.gpus[g]) < plan->gpus[g].total / 10 * 9)
            return true;
    return false;
}

/* The watchdog restarts a worker with the plan that it had, and a lack of memory lowers that plan
 * by guess. Both give way to what the device says now. */
static void recheck_plan(struct replica *replica)
{
    struct claim *claim = &replica->claim;
    bool has_guessed =
        replica->state == REPLICA_WANTED && claim->approach == APPROACH_LOWER && claim->ceiling.set;
    if (!claim->plan.gpu_bytes || !(replica_is_restarting(replica) || has_guessed) ||
        !machine_is_fresh(replica->host))
        return;
    replica->measured_ms = replica->started_ms;
    if (!has_lost_its_room(replica))
        return;
    claim->ceiling.set = false;
    replica_handle(replica, UPON_RELOAD, "other programs have taken its memory");
}

static void follow_replica(struct replica *replica)
{
    const char *reason = replica_traits(replica).has_job ? reason_to_drain(replica) : NULL;
    if (reason)
        replica_handle(replica, UPON_OUTDATED, reason);
    if (replica->state == REPLICA_DRAINING && replica_count_requests(replica) > 0) {
        fleet_wake_at(monotonic_ms() + DRAIN_CHECK_MS);
        fleet.hooks.look_again(replica->member->model.name);
    } else if (replica->state == REPLICA_DRAINING) {
        replica_handle(replica, UPON_RELOAD, NULL);
    }
    recheck_plan(replica);
    if (replica_holds_memory(replica))
        return;
    if (!replica->allowed && replica != replica->member->local)
        replica_free(replica);
    else if (!replica->member->removed && (replica->claim.busy || replica->claim.pinned))
        replica_handle(replica, UPON_DEMAND, NULL);
}

static bool can_load(const struct replica *replica)
{
    const struct member *member = replica->member;
    /* A worker that found its device busy is the only way to learn that it no longer is. */
    return replica->state == REPLICA_WANTED && replica->chosen && member->model.card &&
           !member->removed && host_holds(replica->host, &member->bundle) &&
           (replica->decision.move == MOVE_AWAIT_DEVICE || fleet_is_due(replica->retry_at_ms));
}

/* A further copy of a model that is served, or not asked for, is not worth another model's place.
 * Without this, two models that a host cannot hold together would evict each other for ever. */
static bool is_spare(const struct replica *replica)
{
    const struct claim *claim = &replica->claim;
    return !claim->pinned && claim->approach == APPROACH_USUAL &&
           (replica_is_relieved(replica) || (!claim->busy && !host_is_server(replica->host)));
}

static struct claim claim_of(const struct replica *replica)
{
    struct claim claim = replica->claim;
    claim.residence = replica_traits(replica).residence;
    claim.wanted = replica_holds_memory(replica) ? replica_traits(replica).wanted && replica->chosen
                                                 : can_load(replica);
    if (claim.residence == RESIDENCE_OUT && claim.wanted && is_spare(replica))
        claim.approach = APPROACH_SPARE;
    return claim;
}

static bool needs_fresh_figures(const struct replica *replica, enum move move)
{
    return move == MOVE_LOAD || move == MOVE_EVICT || move == MOVE_SHRINK || move == MOVE_STEP_UP ||
           (move == MOVE_AWAIT_DEVICE && !replica->busy_tries);
}

static void obey(struct replica *replica, const struct decision *decision)
{
    enum move before = replica->decision.move;
    if (!replica->chosen && !replica_holds_memory(replica))
        return;
    replica->decision = *decision;
    char *others = host_names_of(replica->host, decision->others);
    STR_COPY(replica->others, others);
    free(others);
    replica_obey(replica, before);
}

static void place(struct host *host)
{
    struct claim *claims = xcalloc(host->replicas.count + 1, sizeof *claims);
    struct decision *decisions = xcalloc(host->replicas.count + 1, sizeof *decisions);
    struct placement placement = {claims, 0, &host->capacity, monotonic_ms(),
                                  fleet.step_up_after_ms};
    REPLICA_ON (replica, host)
        claims[placement.count++] = claim_of(replica);
    fleet_wake_at(placement_decide(&placement, decisions));

    bool may_act = true;
    size_t index = 0;
    REPLICA_ON (replica, host)
        if (needs_fresh_figures(replica, decisions[index++].move))
            may_act = machine_is_fresh(host);
    index = 0;
    REPLICA_ON (replica, host)
        if (may_act)
            obey(replica, &decisions[index++]);
    free(decisions);
    free(claims);
}

static void follow_host(struct host *host)
{
    REPLICA_ON (replica, host)
        follow_replica(replica);
    REPLICA_ON (replica, host)
        if (replica->claim.weightless && can_load(replica))
            replica_start(replica, &(struct plan){0});
    if (!host->lost && (host_is_server(host) ? hardware_is_known() : host->report_ms != 0))
        place(host);
    host->sync(host);
    REPLICA_ON (replica, host)
        replica_describe(replica);
}

static void conclude(struct member *member)
{
    member_describe(member);
    if (!member->model.card || member->local->chosen || replica_has_backup(member->local))
        member->hostless_since_ms = 0;
    else if (!member->hostless_since_ms)
        member->hostless_since_ms = monotonic_ms();
    if (member->claim.busy &&
        (member->model.status.phase == PHASE_FAILED || member_is_stuck(member)))
        member_fail_requests(member);
}

static void reconcile(__attribute__((unused)) void *unused)
{
    fleet.server.sync(&fleet.server);
    MEMBER_EACH (member)
        follow_member(member);
    defaults_follow();
    removal_follow();
    MEMBER_EACH (member)
        choose_hosts(member);
    HOST_EACH (host)
        follow_host(host);
    MEMBER_EACH (member)
        conclude(member);
    aliases_follow();
    snapshot_save();
    status_changed();
}

#define DEFAULT_STEP_UP_AFTER_MS 5000
#define DEFAULT_HOST_TIMEOUT_MS 6000
#define SHORTEST_HOST_TIMEOUT_MS 300
#define LONGEST_HOST_TIMEOUT_MS 120000
#define MAX_THREADS 1024

static int read_settings(int64_t *threads, struct err *err)
{
    const char *text = getenv("KENNEL_THREADS");
    fleet.step_up_after_ms = DEFAULT_STEP_UP_AFTER_MS;
    fleet.host_timeout_ms = DEFAULT_HOST_TIMEOUT_MS;
    if (env_duration("KENNEL_IDLE_TIMEOUT", &fleet.idle_timeout_ms, err) < 0 ||
        env_duration("KENNEL_BUSY_TIMEOUT", &fleet.busy_timeout_ms, err) < 0 ||
        env_duration("KENNEL_STEP_UP_AFTER", &fleet.step_up_after_ms, err) < 0 ||
        env_duration("KENNEL_HOST_TIMEOUT", &fleet.host_timeout_ms, err) < 0 ||
        env_bool("KENNEL_NO_LOCAL_MODELS", &fleet.no_local_models, err) < 0)
        return -1;
    if (fleet.host_timeout_ms < SHORTEST_HOST_TIMEOUT_MS ||
        fleet.host_timeout_ms > LONGEST_HOST_TIMEOUT_MS)
        return fail_invalid(err, "KENNEL_HOST_TIMEOUT must be from 300ms to 2m");
    if (!str_empty(text) && parse_int(text, 1, MAX_THREADS, threads, err) < 0)
        return fail_within(err, "KENNEL_THREADS");
    return 0;
}

static bool is_known_job(const char *job)
{
    MEMBER_EACH (member)
        if ((member->pull.job.state != DERIVED_NONE && str_eq(member->pull.job.name, job)) ||
            (member->worker.state != DERIVED_NONE && str_eq(member->worker.name, job)))
            return true;
    return false;
}

int fleet_start(const struct fleet_hooks *hooks, struct err *err)
{
    static const struct run_listener listener = {fleet_wake, hardware_read};
    int64_t threads = 0;
    fleet.hooks = *hooks;
    fleet.reconcile = reconcile;
    if (read_settings(&threads, err) < 0 || run_folder_start(&listener, err) < 0 ||
        aliases_start(err) < 0 || rules_load(err) < 0)
        return -1;
    hardware_start((int)threads);
    if (defaults_start(snapshot_restore(), err) < 0)
        return -1;
    derived_jobs_sweep(is_known_job);
    jobs_add_follower(pull_wake_fleet, NULL);
    jobs_add_follower(inspect_follow, NULL);
    hardware_read();
    return 0;
}
