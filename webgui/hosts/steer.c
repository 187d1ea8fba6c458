/* The hosts' part of the fleet's step: which host gets which model, and each host's placement. */
#include "lib/common/clock.h"
#include "webgui/adapters/adapters.h"
#include "webgui/core/config.h"
#include "webgui/fleet/step.h"
#include "webgui/hosts/agents.h"
#include "webgui/hosts/bundles.h"
#include "webgui/hosts/join_tokens.h"
#include "webgui/hosts/replica_exit.h"
#include "webgui/hosts/rules.h"
#include "webgui/hosts/view.h"
#include "webgui/queue/queue.h"
#include "webgui/records/events.h"

#define DEFAULT_TIMEOUT_MS 6000
#define SHORTEST_TIMEOUT_MS 300
#define LONGEST_TIMEOUT_MS 120000
#define DEFAULT_FORGET_AFTER_MS (INT64_C(10) * 60 * 1000)

bool hosts_exist(void)
{
    return all_hosts.count > 0;
}

bool hosts_are_expected(void)
{
    return hosts_exist() || host_settings.no_local_models;
}

bool hosts_include_server(const struct member *member)
{
    return !model_can_have_replicas(member) ||
           (!host_settings.no_local_models &&
            spread_rule_allows(rule_of(member->model.name), HOST_NAME_OF_SERVER));
}

/* What `budget` leaves beside the host's loaded models, or beside the pinned ones among them. */
static struct plan_budget room_on(const struct host *host, struct plan_budget budget,
                                  bool pinned_only)
{
    for (size_t i = 0; i < host->n_replicas; i++) {
        const struct tenant *tenant = &host->replicas[i]->tenant;
        if (tenant->residence != RESIDENCE_OUT && (tenant->pinned || !pinned_only))
            budget_subtract(&budget, &tenant->plan);
    }
    return budget;
}

static void measure(struct replica *replica)
{
    const struct host *host = replica->host;
    const struct tenant *tenant = &replica->tenant;
    if (replica->size_is_known || !host->has_devices || tenant->residence != RESIDENCE_OUT)
        return;
    struct plan_budget room = room_on(host, host->machine.capacity.limit, true);
    struct fit *fit = &replica->decision.fit;
    replica->size_is_known = true;
    replica->too_large =
        tenant_check_gpus(tenant, &room, &fit->why) < 0 || tenant_fit(tenant, &room, fit) < 0;
}

static struct candidate candidate_of(const struct replica *replica)
{
    const struct capacity *capacity = &replica->host->machine.capacity;
    struct plan_budget room = room_on(replica->host, capacity->usable, false);
    struct candidate candidate = {.able = replica_is_able(replica) && replica->host->has_devices,
                                  .serving = replica_serves(replica),
                                  .chosen = replica->chosen,
                                  .has_gpu = capacity->n_offered_gpus > 0,
                                  .free_bytes = capacity->n_offered_gpus ? 0 : room.host_bytes};
    for (int g = 0; g < capacity->n_offered_gpus; g++)
        candidate.free_bytes += room.gpus[g].bytes;
    return candidate;
}

static size_t replicas_wanted(const struct member *member, const struct spread_rule *rule)
{
    bool here = hosts_include_server(member) && !member->failure.set &&
                !move_is_refusal(member->decision.move);
    return rule->n_replicas ? (size_t)rule->n_replicas - here : HOSTS_MAX;
}

static void set_chosen(struct replica *replica, bool chosen)
{
    /* A lost host keeps its worker, in case it is still needed when the host returns. */
    if (replica->chosen == chosen || (replica->host->lost && replica->allowed))
        return;
    replica->chosen = chosen;
    replica->tenant.wanted |= chosen && replica->tenant.residence != RESIDENCE_SERVING;
    replica->host->must_look = true;
}

/* The host's replica of the model, brought up to date; NULL if it has none and needs none. */
static struct replica *refresh(struct host *host, const struct member *member,
                               const struct spread_rule *rule)
{
    bool allowed = model_can_have_replicas(member) && spread_rule_allows(rule, host->name);
    struct replica *replica = replica_on(host, member->model.name);
    if (!replica && !(allowed && (replica = replica_add(host, member))))
        return NULL;
    replica->allowed = allowed;
    replica_configure(replica, member);
    measure(replica);
    replica_describe(replica);
    return replica;
}

static void spread(const struct member *member)
{
    const struct spread_rule *rule = rule_of(member->model.name);
    struct replica **replicas = xcalloc(all_hosts.count, sizeof(struct replica *));
    struct candidate *candidates = xcalloc(all_hosts.count, sizeof *candidates);
    size_t count = 0;
    HOST_EACH (host)
        if ((replicas[count] = refresh(host, member, rule))) {
            candidates[count] = candidate_of(replicas[count]);
            count++;
        }
    spread_choose(candidates, count, replicas_wanted(member, rule));
    for (size_t i = 0; i < count; i++)
        set_chosen(replicas[i], candidates[i].chosen);
    free(candidates);
    free(replicas);
}

/* Why its worker should stop once it has answered what it holds, or NULL. */
static const char *reason_to_retire(const struct replica *replica)
{
    if (!replica->chosen)
        return "it is no longer wanted there";
    if (!str_eq(replica->loaded_goal, replica->goal))
        return "its settings have changed";
    return host_holds(replica->host, &replica->bundle) ? NULL : "the host has lost its files";
}

static void retire_if_due(struct replica *replica)
{
    enum residence residence = replica->tenant.residence;
    if (residence == RESIDENCE_OUT || residence == RESIDENCE_LEAVING)
        return;
    const char *reason = reason_to_retire(replica);
    if (replica->retiring && !reason)
        queue_look_again(replica->bundle.name);
    replica->retiring = reason;
    if (reason && queue_replica_count(replica->bundle.name, replica) > 0) {
        fleet_step_at(monotonic_ms() + HOSTS_RETIRING_CHECK_MS);
    } else if (reason) {
        replica_stop(replica, reason);
        replica->tenant.wanted = true;
    }
}

static void follow(struct replica *replica)
{
    const struct member *member = member_named(replica->bundle.name);
    struct tenant *tenant = &replica->tenant;
    if (!member || member->removed)
        replica->allowed = replica->chosen = false;
    retire_if_due(replica);
    if (tenant->residence == RESIDENCE_OUT && !replica->allowed)
        replica_free(replica);
    else if (tenant->residence == RESIDENCE_OUT && (tenant->busy || tenant->pinned))
        tenant->wanted = true;
}

static bool can_load(const struct replica *replica)
{
    const struct member *member = member_named(replica->bundle.name);
    return replica->tenant.wanted && replica->tenant.residence == RESIDENCE_OUT && member &&
           member->model.card && replica->chosen && !replica->failed &&
           host_holds(replica->host, &replica->bundle) && fleet_is_due(replica->retry_at_ms);
}

/* A further copy of a model that is served, or not asked for, is not worth another model's place.
 * Without this, two models that a host cannot hold together would evict each other for ever. */
static bool is_spare(const struct replica *replica)
{
    const struct member *member = member_named(replica->bundle.name);
    return !replica->tenant.pinned && !replica->stepping_down &&
           (!replica->tenant.busy || member->tenant.residence == RESIDENCE_SERVING ||
            hosts_serve(member));
}

static bool fits_beside_all(const struct replica *replica)
{
    struct plan_budget room = room_on(replica->host, replica->host->machine.capacity.usable, false);
    struct fit trial;
    return tenant_fit(&replica->tenant, &room, &trial) == 0;
}

/* One load is decided a round, so that each spare one is measured against those before it. */
static void fill_tenants(struct host *host, struct tenant *tenants)
{
    bool has_load = false;
    for (size_t i = 0; i < host->n_replicas; i++) {
        struct replica *replica = host->replicas[i];
        bool wanted = can_load(replica), spare = wanted && is_spare(replica);
        replica->no_room = spare && !fits_beside_all(replica);
        tenants[i] = replica->tenant;
        tenants[i].wanted = wanted && !replica->no_room && !(spare && has_load);
        tenants[i].modest |= spare;
        has_load |= tenants[i].wanted;
    }
}

static void carry_out(struct replica *replica, const struct decision *decision)
{
    if (!replica->too_large)
        replica->decision = *decision;
    replica->too_large |= move_is_refusal(decision->move);
    replica->tenant.roomy_since_ms = decision->roomy_since_ms;
    replica->tenant.ceiling.until_ms = decision->ceiling_until_ms;
    if (decision->move == MOVE_LOAD) {
        replica_start(replica, &decision->fit.plan);
        fleet_step_soon();
    } else if (decision->move == MOVE_STEP_UP) {
        replica_step_up(replica);
    } else if (decision->move == MOVE_EVICT || decision->move == MOVE_EXPIRE) {
        const char *because =
            decision->move == MOVE_EVICT ? "another model needs its memory" : "it has been idle";
        replica_stop(replica, because);
        event_add(EVENT_INFO, "evicted", replica->bundle.name, replica_details(replica),
                  "%s is unloaded from the host %s, since %s", replica->bundle.name,
                  replica->host->name, because);
    }
}

static void place(struct host *host)
{
    if (host->n_replicas == 0 || !host->has_devices || host->lost)
        return;
    struct tenant *tenants = xcalloc(host->n_replicas, sizeof *tenants);
    struct decision *decisions = xcalloc(host->n_replicas, sizeof *decisions);
    fill_tenants(host, tenants);
    struct placement placement = {.tenants = tenants,
                                  .count = host->n_replicas,
                                  .capacity = &host->machine.capacity,
                                  .now_ms = monotonic_ms(),
                                  .step_up_after_ms = fleet_settings.step_up_after_ms};
    fleet_step_at(placement_decide(&placement, decisions));
    for (size_t i = 0; i < host->n_replicas; i++)
        carry_out(host->replicas[i], &decisions[i]);
    free(decisions);
    free(tenants);
}

void hosts_step(void)
{
    MEMBER_EACH (member)
        if (member->removed)
            rule_forget(member->model.name);
        else if (member->model.card && hosts_exist())
            spread(member);
    HOST_EACH (host) {
        for (size_t i = host->n_replicas; i-- > 0;)
            follow(host->replicas[i]);
        place(host);
        for (size_t i = 0; i < host->n_replicas; i++)
            replica_describe(host->replicas[i]);
        agent_offer_assignments(host);
    }
    MEMBER_EACH (member)
        if (!member->model.card || hosts_include_server(member) || hosts_can_serve(member))
            member->hostless_since_ms = 0;
        else if (!member->hostless_since_ms)
            member->hostless_since_ms = monotonic_ms();
}

bool hosts_are_long_missing(const struct member *member)
{
    return member->hostless_since_ms &&
           fleet_is_due(member->hostless_since_ms + 2 * host_settings.timeout_ms);
}

void hosts_pass_wish(const struct member *member, enum hosts_wish wish)
{
    HOST_EACH (host) {
        struct replica *replica = replica_on(host, member->model.name);
        if (replica && wish == HOSTS_RETRY)
            replica_retry(replica);
        if (replica && wish == HOSTS_UNLOAD)
            replica_stop(replica, "it was unloaded");
        if (replica && wish != HOSTS_RETRY)
            replica->tenant.wanted = wish == HOSTS_LOAD && !replica_serves(replica);
    }
}

/* Hosts fetch an adapter as soon as it exists, so that it is there for its first request. */
static void follow_adapters(__attribute__((unused)) void *context)
{
    static size_t count;
    if (count == adapters_count())
        return;
    count = adapters_count();
    HOST_EACH (host) {
        host->must_look = true;
        agent_offer_assignments(host);
    }
}

int hosts_start(struct err *err)
{
    struct host_settings *settings = &host_settings;
    *settings = (struct host_settings){.timeout_ms = DEFAULT_TIMEOUT_MS,
                                       .forget_after_ms = DEFAULT_FORGET_AFTER_MS};
    if (env_bool("KENNEL_NO_LOCAL_MODELS", &settings->no_local_models, err) < 0 ||
        env_duration("KENNEL_HOST_TIMEOUT", &settings->timeout_ms, err) < 0 ||
        env_duration("KENNEL_FORGET_HOSTS_AFTER", &settings->forget_after_ms, err) < 0)
        return -1;
    if (settings->timeout_ms < SHORTEST_TIMEOUT_MS || settings->timeout_ms > LONGEST_TIMEOUT_MS)
        return fail_invalid(err, "KENNEL_HOST_TIMEOUT must be from 300ms to 2m");
    status_listen(follow_adapters, NULL);
    return join_tokens_load(err) < 0 ? -1 : rules_load(err);
}
