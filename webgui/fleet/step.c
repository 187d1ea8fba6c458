#include "webgui/fleet/step.h"

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/fleet/aliases.h"
#include "webgui/fleet/defaults.h"
#include "webgui/fleet/describe.h"
#include "webgui/fleet/hardware.h"
#include "webgui/fleet/oom.h"
#include "webgui/fleet/pull.h"
#include "webgui/fleet/removal.h"
#include "webgui/fleet/snapshot.h"
#include "webgui/fleet/worker.h"
#include "webgui/hosts/hosts.h"
#include "webgui/queue/queue.h"
#include "webgui/records/events.h"

static struct timer step_timer;
static int64_t step_due_ms;

bool fleet_wait_is_hopeless(const struct member *member)
{
    return hosts_are_long_missing(member) ||
           (member_device_is_long_busy(member) && !hosts_can_serve(member));
}

static void fail_requests(struct member *member)
{
    struct err why;
    if (hosts_can_serve(member))
        return;
    member_describe(member);
    member_explain(member, &why);
    queue_fail_model(member->model.name, &why);
}

static void leave_to_hosts(struct member *member)
{
    if (member->tenant.wanted)
        hosts_pass_wish(member, HOSTS_LOAD);
    member->tenant.wanted = member->must_reload = false;
    member->busy_tries = 0;
    /* The server's own worker stays until a host has taken over, if one is on its way to. */
    bool hands_over = member->tenant.residence == RESIDENCE_SERVING && hosts_can_serve(member) &&
                      !hosts_serve(member);
    if (hands_over)
        return;
    member->served = false;
    if (queue_replica_count(member->model.name, NULL) > 0)
        fleet_step_at(monotonic_ms() + HOSTS_RETIRING_CHECK_MS);
    else
        worker_stop(member, "it is left to worker hosts");
}

/* The admin's wishes wait until the model has answered the requests that it has. */
static void follow_wishes(struct member *member)
{
    struct tenant *tenant = &member->tenant;
    bool working = tenant->busy && tenant->residence == RESIDENCE_SERVING;
    bool resident =
        tenant->residence == RESIDENCE_LOADING || tenant->residence == RESIDENCE_SERVING;
    if (member->must_unload && !tenant->busy) {
        member->must_unload = tenant->wanted = false;
        worker_stop(member, "it was unloaded");
        hosts_pass_wish(member, HOSTS_UNLOAD);
    } else if (member->must_reload && resident && !working) {
        tenant->wanted = true;
        worker_stop(member, "its settings have changed");
    }
    if (!hosts_include_server(member))
        leave_to_hosts(member);
    else if (tenant->residence == RESIDENCE_OUT && (tenant->busy || tenant->pinned))
        tenant->wanted = true;
}

static void follow(struct member *member)
{
    if (member->failure.set && member->failure.retry_at_ms && !member->removed &&
        fleet_is_due(member->failure.retry_at_ms))
        member_retry(member);
    worker_follow(member);
    pull_follow(member);
    if (!member->removed)
        follow_wishes(member);
}

static bool can_load(const struct member *member)
{
    return member->tenant.wanted && member->model.card && !member->failure.set &&
           !member->removed && member->worker.state == DERIVED_NONE;
}

/* A worker that found its device busy is the only way to learn that it no longer is. */
static bool is_backing_off(const struct member *member)
{
    return member->busy_tries && member->decision.move != MOVE_AWAIT_DEVICE &&
           !fleet_is_due(member->busy_retry_ms);
}

static void evict(struct member *member, const struct decision *decision)
{
    char *newcomer = member_names(decision->others);
    if (decision->move == MOVE_EVICT)
        worker_stop(member, "%s needs its memory", newcomer);
    else
        worker_stop(member, "it has been idle for %s",
                    format_duration(member->tenant.idle_timeout_ms).text);
    member->evictions++;
    event_add(EVENT_INFO, "evicted", member->model.name, NULL,
              "%s is unloaded, since %s; it loads again at its next request", member->model.name,
              member->leaving_because);
    free(newcomer);
}

static void refuse(struct member *member, bool is_news)
{
    if (is_news || member->tenant.busy)
        fail_requests(member);
    if (!is_news || hosts_can_serve(member))
        return;
    const struct decision *decision = &member->decision;
    struct json *details = json_new_object();
    struct err why;
    member_explain(member, &why);
    member_add_remedy(member, details);
    if (decision->move != MOVE_REFUSE_GPU)
        json_set(details, "plan", plan_to_json(&decision->fit.plan, &decision->fit.budget));
    event_add(EVENT_ERROR, decision->move == MOVE_REFUSE_GPU ? "gpu_missing" : "does_not_fit",
              member->model.name, details, "%s", why.message);
}

static void await_device(struct member *member)
{
    if (member->busy_tries && !fleet_is_due(member->busy_retry_ms))
        return;
    if (member->busy_tries)
        hardware_refresh();
    worker_back_off(member, member->decision.fit.why.message);
}

static void carry_out(struct member *member, const struct decision *decision)
{
    enum move before = member->decision.move;
    member->decision = *decision;
    member->tenant.roomy_since_ms = decision->roomy_since_ms;
    member->tenant.ceiling.until_ms = decision->ceiling_until_ms;
    if (before == MOVE_AWAIT_DEVICE && decision->move != MOVE_AWAIT_DEVICE)
        member->busy_tries = 0;

    if (decision->move == MOVE_LOAD)
        worker_start(member, &decision->fit.plan);
    else if (decision->move == MOVE_EVICT || decision->move == MOVE_EXPIRE)
        evict(member, decision);
    else if (decision->move == MOVE_STEP_UP)
        oom_step_up(member);
    else if (decision->move == MOVE_AWAIT_DEVICE)
        await_device(member);
    else if (move_is_refusal(decision->move))
        refuse(member, decision->move != before);
}

static bool takes_memory(const struct decision *decisions, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (decisions[i].move == MOVE_LOAD || decisions[i].move == MOVE_EVICT ||
            (decisions[i].move == MOVE_AWAIT_DEVICE && !member_at(i)->busy_tries))
            return true;
    return false;
}

static void place(void)
{
    size_t count = member_count();
    if (count == 0 || !hardware_is_known())
        return;
    struct tenant *tenants = xcalloc(count, sizeof *tenants);
    struct decision *decisions = xcalloc(count, sizeof *decisions);
    for (size_t i = 0; i < count; i++) {
        tenants[i] = member_at(i)->tenant;
        tenants[i].wanted = can_load(member_at(i)) && !is_backing_off(member_at(i));
    }
    struct placement placement = {.tenants = tenants,
                                  .count = count,
                                  .capacity = hardware_capacity(),
                                  .now_ms = monotonic_ms(),
                                  .step_up_after_ms = fleet_settings.step_up_after_ms};
    fleet_step_at(placement_decide(&placement, decisions));
    if (!takes_memory(decisions, count) || hardware_is_fresh())
        for (size_t i = 0; i < count; i++)
            carry_out(member_at(i), &decisions[i]);
    free(decisions);
    free(tenants);
}

static void conclude(struct member *member)
{
    member_describe(member);
    bool all_have_failed = hosts_exist() && member->model.status.phase == PHASE_FAILED;
    if (member->tenant.busy && (all_have_failed || fleet_wait_is_hopeless(member)))
        fail_requests(member);
}

static void step(__attribute__((unused)) void *context)
{
    MEMBER_EACH (member)
        follow(member);
    defaults_follow();
    removal_follow();
    hosts_step();
    place();
    MEMBER_EACH (member)
        conclude(member);
    aliases_follow();
    snapshot_save();
    status_changed();
}

void fleet_step_at(int64_t due_ms)
{
    if (due_ms == NEVER || (timer_running(&step_timer) && step_due_ms <= due_ms))
        return;
    step_due_ms = due_ms;
    timer_start(&step_timer, MAX(0, due_ms - monotonic_ms()), step, NULL);
}

void fleet_step_soon(void)
{
    fleet_step_at(monotonic_ms());
}

bool fleet_is_due(int64_t due_ms)
{
    bool due = monotonic_ms() >= due_ms;
    if (!due)
        fleet_step_at(due_ms);
    return due;
}
