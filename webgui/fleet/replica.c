#include "webgui/fleet/replica.h"

#include <stdio.h>

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/fleet/describe.h"
#include "webgui/fleet/engine.h"
#include "webgui/fleet/machine.h"
#include "webgui/fleet/notes.h"
#include "webgui/fleet/spread.h"

#define FIRST_BUSY_RETRY_MS INT64_C(500)
#define MAX_BUSY_DOUBLINGS 6
#define GROWTHS_FORGOTTEN_MS (INT64_C(3600) * 1000)

struct json *replica_details(const struct replica *replica, struct json *details)
{
    if (host_is_server(replica->host))
        return details;
    details = details ? details : json_new_object();
    json_set_str(details, "host", replica->host->name);
    return details;
}

void replica_release_requests(struct replica *replica, int pid, enum err_code code, const char *how,
                              const char *cause)
{
    struct err why;
    err_set(&why, code, "%s%s: %s", replica->title, how, cause);
    fleet.hooks.worker_ended(replica->member->model.name, replica, pid, &why);
}

struct replica *replica_add(struct host *host, struct member *member)
{
    struct replica *replica = xcalloc(1, sizeof *replica);
    bool here = host_is_server(host);
    snprintf(replica->title, sizeof replica->title, "%s%s%s", member->model.name,
             here ? "" : " on the host ", here ? "" : host->name);
    replica->member = member;
    replica->host = host;
    replica->state = REPLICA_WANTED;
    list_append(&member->replicas, &replica->of_member);
    list_append(&host->replicas, &replica->on_host);
    replica_configure(replica);
    return replica;
}

void replica_free(struct replica *replica)
{
    replica_release_requests(replica, FLEET_ANY_PID, ERR_WORKER_LOST, "",
                             "it no longer runs there");
    list_remove(&replica->member->replicas, &replica->of_member);
    list_remove(&replica->host->replicas, &replica->on_host);
    replica->host->must_sync = true;
    free(replica);
}

void replica_configure(struct replica *replica)
{
    const struct member *member = replica->member;
    const struct claim *asked = &member->claim;
    struct claim *claim = &replica->claim;
    claim->shape = asked->shape;
    claim->goal = asked->goal;
    claim->gpus = asked->gpus;
    /* The ids are of the server's cards. */
    claim->gpus.count = host_is_server(replica->host) ? asked->gpus.count : 0;
    claim->n_offered_gpus = replica->host->capacity.n_offered_gpus;
    claim->pinned = asked->pinned;
    claim->weightless = asked->weightless;
    claim->idle_timeout_ms = asked->idle_timeout_ms;
    claim->busy = asked->busy;
    claim->busy_since_ms = asked->busy_since_ms;
    claim->last_used_ms = MAX(claim->last_used_ms, asked->busy_since_ms);
    replica->allowed = spread_allows(member, replica->host);
}

void replica_handle(struct replica *replica, enum replica_event event, const char *because)
{
    struct state_traits before = replica_traits(replica);
    enum replica_state next = replica_state_after(replica->state, event);
    if (next == replica->state)
        return;
    replica->state = next;
    replica->state_since_ms = monotonic_ms();
    if (because)
        STR_COPY(replica->because, because);
    if (before.has_job && !replica_traits(replica).has_job) {
        replica_release_requests(replica, FLEET_ANY_PID, ERR_WORKER_LOST, "", replica->because);
        replica->reported_pid = 0;
    }
    if (before.residence != RESIDENCE_OUT && !replica_holds_memory(replica))
        replica->host->exit_ms = replica->state_since_ms;
    if (next == REPLICA_SERVING || event == UPON_FAILURE || event == UPON_UNLOAD)
        replica->claim.approach = APPROACH_USUAL;
    replica->host->must_sync = true;
    fleet_wake();
}

bool member_forget_outdated_card(struct member *member)
{
    if (!member->model.card || assignment_card_is_current(&member->assignment, &member->card))
        return !member->model.card;
    event_add(EVENT_INFO, "file_changed", member->model.name, NULL,
              "%s: its file %s has changed or is gone", member->model.name, member->card.path);
    member->model.card = NULL;
    REPLICA_OF (replica, member)
        replica->served = false;
    fleet_wake();
    return true;
}

void member_fail_requests(struct member *member)
{
    struct err why;
    member_explain(member, &why);
    fleet.hooks.fail_requests(member->model.name, &why);
}

void replica_note_mishap(struct replica *replica, const char *kind, const char *message,
                         const char *tail)
{
    struct mishap *mishap = &replica->mishap;
    size_t len = tail ? strlen(tail) : 0, room = sizeof mishap->stderr_tail - 1;
    *mishap = (struct mishap){.time_ms = wall_ms()};
    STR_COPY(mishap->kind, kind);
    STR_COPY(mishap->message, message);
    STR_COPY(mishap->stderr_tail, len > room ? tail + len - room : tail);
    replica->served = false;
}

/* Records the event of a failure or a refusal. Requests fail with it, unless another host may yet
 * answer them. */
static void tell_failure(struct replica *replica, const char *kind, struct json *details)
{
    struct member *member = replica->member;
    replica_describe(replica);
    member_describe(member);
    if (member->model.status.phase == PHASE_FAILED)
        member_fail_requests(member);
    if (!kind) {
        json_free(details);
        return;
    }
    char *message = replica_message(replica);
    replica_add_remedy(replica, details);
    REPLICA_EVENT(replica, EVENT_ERROR, kind, details, "%s has failed%s: %s", replica->title,
                  replica_has_backup(replica) ? ", and is left to other hosts" : "", message);
    free(message);
}

void replica_fail(struct replica *replica, const struct err *failure, const char *tail)
{
    struct member *member = replica->member;
    replica->failure = *failure;
    replica->retry_at_ms = 0;
    member->file_stamp = assignment_file_stamp(&member->assignment);
    replica_handle(replica, UPON_FAILURE, err_cause(failure).text);
    replica_note_mishap(replica, "failed", err_cause(failure).text, tail);
    bool is_news = !engine_of(member)->note_failure || engine_of(member)->note_failure(replica);
    /* The stand-in's own event tells of this. */
    bool stood_in = member->assignment.origin == ORIGIN_DEFAULT && failure->code == ERR_HUB_REFUSED;
    struct json *details = json_new_object();
    json_set_str(details, "stderr_tail", tail);
    tell_failure(replica, is_news && !stood_in ? "failed" : NULL, details);
}

void replica_fail_with(struct replica *replica, const struct err *err, const char *remedy)
{
    struct err failure;
    err_set(&failure, err->code, "%s" REMEDY "%s", err->message, remedy);
    replica_fail(replica, &failure, NULL);
}

void replica_retry(struct replica *replica)
{
    /* A worker that has stepped down is replaced, as if its options had changed. */
    if (replica->claim.ceiling.set)
        replica->loaded_goal[0] = '\0';
    replica->claim.ceiling.set = false;
    replica->proven.context = replica->busy_tries = 0;
    replica->retry_at_ms = replica->measured_ms = 0;
    replica->decision.move = MOVE_NONE;
    replica_handle(replica, UPON_RETRY, "it is being retried");
    replica_describe(replica);
    fleet_wake();
}

void replica_start(struct replica *replica, const struct plan *plan)
{
    struct member *member = replica->member;
    struct err err;
    if (member_forget_outdated_card(member))
        return;
    if (member->card.shape.is_encoder && (member->model.roles & ~ROLE_BIT(ROLE_EMBEDDING))) {
        err_set(&err, ERR_MODEL_INVALID, "it is an embedding model, and writes no text");
        replica_fail_with(replica, &err, "give it the role embedding");
        return;
    }
    replica->claim.plan = *plan;
    replica->claim.needs_gpu = plan->settings.n_gpus > 0;
    replica->claim.roomy_since_ms = 0;
    STR_COPY(replica->loaded_goal, member->goal);
    replica->tag[0] = replica->job_wait[0] = '\0';
    replica->reported_pid = replica->last_words_pid = 0;
    replica->measured_ms = replica->started_ms = monotonic_ms();
    member->loads++;
    replica_handle(replica, UPON_PLAN, NULL);
}

void replica_back_off(struct replica *replica, const char *why)
{
    int64_t now_ms = monotonic_ms();
    if (replica->busy_tries == 0) {
        replica->busy_since_ms = now_ms;
        REPLICA_EVENT(replica, EVENT_WARNING, "device_busy", NULL,
                      "%s is waiting for a busy device: %s", replica->title, why);
    }
    replica->retry_at_ms =
        now_ms + (FIRST_BUSY_RETRY_MS << MIN(replica->busy_tries, MAX_BUSY_DOUBLINGS));
    replica->busy_tries++;
    fleet_wake_at(replica->retry_at_ms);
}

void replica_evict(struct replica *replica, const char *because)
{
    bool here = host_is_server(replica->host);
    replica_handle(replica, UPON_UNLOAD, because);
    replica->member->evictions++;
    REPLICA_EVENT(replica, EVENT_INFO, "evicted", NULL,
                  "%s is unloaded%s%s, since %s; it loads again at its next request",
                  replica->member->model.name, here ? "" : " from the host ",
                  here ? "" : replica->host->name, because);
}

void replica_shrink(struct replica *replica, const char *whom)
{
    replica_handle(replica, UPON_OUTDATED, "it is making room");
    replica->claim.approach = APPROACH_MODEST;
    REPLICA_EVENT(replica, EVENT_INFO, "shrunk", NULL,
                  "%s is loading again with a smaller cache, since %s needs the memory",
                  replica->title, whom);
}

/* Reloads it without its ceiling, remembering what served in case that fails. */
static void step_up(struct replica *replica)
{
    struct claim *claim = &replica->claim;
    if (!claim->ceiling.set && !replica_is_degraded(replica)) {
        claim->n_growths++;
        replica->grown_ms = monotonic_ms();
    }
    replica->proven = claim->plan.settings;
    claim->ceiling.set = false;
    replica_handle(replica, UPON_OUTDATED, "it is stepping up");
    claim->approach = APPROACH_MODEST;
    REPLICA_EVENT(replica, EVENT_INFO, "step_up", NULL,
                  "%s is loading again with higher settings, for which there seems to be memory",
                  replica->title);
}

static void refuse(struct replica *replica)
{
    const struct decision *decision = &replica->decision;
    bool lacks_gpu = decision->move == MOVE_REFUSE_GPU;
    struct json *details = json_new_object();
    if (!lacks_gpu)
        json_set(details, "plan", plan_to_json(&decision->fit.plan, &decision->fit.budget));
    const char *kind = lacks_gpu ? "gpu_missing" : "does_not_fit";
    tell_failure(replica, replica_has_backup(replica) ? NULL : kind, details);
}

void replica_obey(struct replica *replica, enum move before)
{
    const struct decision *decision = &replica->decision;
    char because[sizeof replica->others + 32];
    replica->claim.roomy_since_ms = decision->roomy_since_ms;
    replica->claim.ceiling.until_ms = decision->ceiling_until_ms;
    if (monotonic_ms() - replica->grown_ms > GROWTHS_FORGOTTEN_MS)
        replica->claim.n_growths = 0;
    if (before == MOVE_AWAIT_DEVICE && decision->move != before)
        replica->retry_at_ms = replica->busy_tries = 0;

    if (decision->move == MOVE_LOAD) {
        replica_start(replica, &decision->fit.plan);
    } else if (decision->move == MOVE_EVICT) {
        snprintf(because, sizeof because, "%s needs its memory", replica->others);
        replica_evict(replica, because);
    } else if (decision->move == MOVE_EXPIRE) {
        snprintf(because, sizeof because, "it has been idle for %s",
                 format_duration(replica->claim.idle_timeout_ms).text);
        replica_evict(replica, because);
    } else if (decision->move == MOVE_SHRINK) {
        replica_shrink(replica, replica->others);
    } else if (decision->move == MOVE_STEP_UP) {
        step_up(replica);
    } else if (decision->move == MOVE_AWAIT_DEVICE && fleet_is_due(replica->retry_at_ms)) {
        machine_ask_for_report(replica->host);
        replica_back_off(replica, decision->fit.why.message);
    } else if (move_is_refusal(decision->move) && decision->move != before) {
        refuse(replica);
    }
}
