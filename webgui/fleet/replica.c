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
/* A limit that no report shows, such as an rlimit, is probed by trying: first after so many of the
 * step-up delays, and four times later after each try that fails. */
#define FIRST_PROBE_DELAYS 12
#define MAX_PROBE_QUADRUPLINGS 5
#define GROWTHS_FORGOTTEN_MS (INT64_C(3600) * 1000)

/* `details`, which is taken, may be NULL. */
#define TELL(replica, level, kind, details, ...)                                                   \
    event_add(level, kind, (replica)->member->model.name, with_host(replica, details), __VA_ARGS__)

static struct json *with_host(const struct replica *replica, struct json *details)
{
    if (host_is_server(replica->host))
        return details;
    details = details ? details : json_new_object();
    json_set_str(details, "host", replica->host->name);
    return details;
}

static struct json *details_of(const char *tail)
{
    struct json *details = json_new_object();
    json_set_str(details, "stderr_tail", tail);
    return details;
}

static void release_requests(struct replica *replica, int pid, enum err_code code, const char *how,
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
    release_requests(replica, FLEET_ANY_PID, ERR_WORKER_LOST, "", "it no longer runs there");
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
        release_requests(replica, FLEET_ANY_PID, ERR_WORKER_LOST, "", replica->because);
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
    REPLICA_OF(replica, member)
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
    TELL(replica, EVENT_ERROR, kind, details, "%s has failed%s: %s", replica->title,
         replica_has_backup(replica) ? ", and is left to other hosts" : "", message);
    free(message);
}

void replica_fail(struct replica *replica, const struct verdict *failure, const char *tail)
{
    struct member *member = replica->member;
    replica->failure = *failure;
    replica->retry_at_ms = 0;
    member->file_stamp = assignment_file_stamp(&member->assignment);
    replica_handle(replica, UPON_FAILURE, failure->cause);
    replica_note_mishap(replica, "failed", failure->cause, tail);
    bool is_news = !engine_of(member)->note_failure || engine_of(member)->note_failure(replica);
    /* The stand-in's own event tells of this. */
    bool stood_in = member->assignment.origin == ORIGIN_DEFAULT && failure->code == ERR_HUB_REFUSED;
    tell_failure(replica, is_news && !stood_in ? "failed" : NULL, details_of(tail));
}

void replica_fail_with(struct replica *replica, const struct err *err, const char *remedy)
{
    struct verdict failure = {.kind = VERDICT_FAILED, .code = err->code};
    STR_COPY(failure.cause, err->message);
    STR_COPY(failure.remedy, remedy);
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

/* Puts off the next try of a device that is busy, for longer each time. */
static void back_off(struct replica *replica, const char *why)
{
    int64_t now_ms = monotonic_ms();
    if (replica->busy_tries == 0) {
        replica->busy_since_ms = now_ms;
        TELL(replica, EVENT_WARNING, "device_busy", NULL, "%s is waiting for a busy device: %s",
             replica->title, why);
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
    TELL(replica, EVENT_INFO, "evicted", NULL,
         "%s is unloaded%s%s, since %s; it loads again at its next request",
         replica->member->model.name, here ? "" : " from the host ",
         here ? "" : replica->host->name, because);
}

void replica_shrink(struct replica *replica, const char *whom)
{
    replica_handle(replica, UPON_OUTDATED, "it is making room");
    replica->claim.approach = APPROACH_MODEST;
    TELL(replica, EVENT_INFO, "shrunk", NULL,
         "%s is loading again with a smaller cache, since %s needs the memory", replica->title,
         whom);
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
    TELL(replica, EVENT_INFO, "step_up", NULL,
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
        back_off(replica, decision->fit.why.message);
    } else if (move_is_refusal(decision->move) && decision->move != before) {
        refuse(replica);
    }
}

static void announce(const struct replica *replica)
{
    const struct plan *plan = &replica->claim.plan;
    if (member_is_endpoint(replica->member)) {
        TELL(replica, EVENT_INFO, "loaded", NULL, "%s is serving through %s", replica->title,
             replica->member->assignment.source);
        return;
    }
    struct json *notes = replica_notes(replica);
    struct buf text = {0};
    JSON_EACH (note, notes)
        buf_printf(&text, " %s", json_as_str(note, ""));
    TELL(replica, replica_is_degraded(replica) ? EVENT_WARNING : EVENT_INFO, "loaded", NULL,
         "%s is serving on %s after %s, with a context of %d and %s planned.%s", replica->title,
         replica->reported.device[0] ? replica->reported.device : "the CPU",
         format_duration(monotonic_ms() - replica->started_ms).text, plan->settings.context,
         format_size(plan->host.total + plan->gpu_bytes).text, buf_str(&text));
    buf_release(&text);
    json_free(notes);
}

/* The event is stored, so it leaves out the engine's own words, which may quote a request. */
static void take_probe(struct replica *replica, const struct model_status *status)
{
    const struct engine_kind *engine = engine_of(replica->member);
    const struct model_status *before = &replica->reported;
    bool is_known = replica->reported_pid && before->cause[0] && before->code == status->code;
    if (engine->server && status->cause[0] && !is_known)
        TELL(replica, EVENT_WARNING, "upstream_error", NULL,
             "%s: its %s has failed a request (%s); `kennel status` has its last error",
             replica->title, engine->server, err_code_name(status->code));
    if (engine->take_probe)
        engine->take_probe(replica->member, status);
}

static void keep_last_words(struct replica *replica)
{
    replica->last_words = replica->reported;
    replica->last_words_pid = replica->reported_pid;
    replica->reported_pid = 0;
}

int replica_take_report(struct replica *replica, int pid, const struct model_status *status)
{
    const struct model_status *before = &replica->reported;
    /* A new process may report before the watchdog's word of the old one's end has been read. */
    if (replica->reported_pid && replica->reported_pid != pid && pid != replica->last_exit_pid) {
        keep_last_words(replica);
        replica_handle(replica, UPON_RESTART, "its worker has ended");
    }
    if (!replica_traits(replica).has_job || pid == replica->last_exit_pid)
        return 1;
    bool changed = replica->reported_pid != pid || before->phase != status->phase ||
                   before->progress != status->progress ||
                   before->used_bytes != status->used_bytes ||
                   !str_eq(before->detail, status->detail) || !str_eq(before->cause, status->cause);
    if (status->phase == PHASE_SERVING)
        take_probe(replica, status);
    replica->reported = *status;
    if (replica->reported_pid != pid)
        replica->job_wait[0] = '\0';
    replica->reported_pid = pid;
    if (status->phase == PHASE_SERVING && replica->state == REPLICA_LOADING) {
        replica_handle(replica, UPON_READY, NULL);
        replica->claim.last_used_ms = monotonic_ms();
        replica->served = replica->mishap.over = true;
        replica->retry_at_ms = replica->busy_tries = replica->proven.context = 0;
        announce(replica);
    }
    if (changed) {
        replica_describe(replica);
        member_describe(replica->member);
        status_changed();
    }
    return 0;
}

void replica_lose_worker(struct replica *replica, const char *cause)
{
    release_requests(replica, FLEET_ANY_PID, ERR_WORKER_LOST, " was lost during this request",
                     cause);
    replica->reported_pid = 0;
    replica->served = false;
    replica_handle(replica, UPON_RESTART, cause);
}

/* Sets a lower ceiling, and appends what that costs to `done`; false at the bottom. After a step up
 * the ceiling is what served before it. */
static bool lower_ceiling(struct replica *replica, bool on_gpu, struct buf *done)
{
    struct claim *claim = &replica->claim;
    struct load_settings lower = replica->proven;
    if (lower.context)
        replica->failed_step_ups++;
    else if (!claim_step_down(claim, on_gpu, &lower))
        return false;
    replica->proven.context = 0;
    int64_t wait_ms = fleet.step_up_after_ms * FIRST_PROBE_DELAYS
                      << 2 * MIN(replica->failed_step_ups, MAX_PROBE_QUADRUPLINGS);
    claim->ceiling = (struct ceiling){true, lower, monotonic_ms() + wait_ms};
    struct plan_note costs[PLAN_MAX_NOTES];
    size_t count = plan_compare(&claim->shape, &claim->plan.settings, &lower, costs);
    buf_add_str(done, "stepped down.");
    for (size_t i = 0; i < count; i++)
        buf_printf(done, " %s", costs[i].text);
    return true;
}

static bool has_idle_neighbour(const struct replica *replica)
{
    REPLICA_ON(other, replica->host)
    if (other != replica && other->state == REPLICA_SERVING && !other->claim.busy &&
        !other->claim.pinned && !other->claim.weightless)
        return true;
    return false;
}

/* Adds what the plan had and what the last report left free, on the device that ran out. Returns
 * the cause, which the caller frees. */
static char *add_figures(const struct replica *replica, const struct verdict *end,
                         struct json *details)
{
    const struct plan *plan = &replica->claim.plan;
    const char *id = end->on_gpu && plan->settings.n_gpus ? plan->settings.gpus[0] : CPU_DEVICE_ID;
    struct plan_budget room = machine_room(replica->host, replica);
    int64_t planned = plan_on_device(plan, id)->total, free_bytes = budget_on_device(&room, id);
    json_set_str(details, "device", id);
    json_set_int(details, "planned_bytes", planned);
    json_set_int(details, "free_bytes", free_bytes);
    json_set(details, "wanted_bytes", end->wanted_bytes ? json_new_int(end->wanted_bytes) : NULL);
    json_set_str(details, "cause", end->cause);
    return xasprintf("it ran out of memory with %s free at the last report and %s planned (%s)",
                     format_size(free_bytes).text, format_size(planned).text, end->cause);
}

/* Reloads it a step lower; at the bottom it clears idle models away, and then fails. */
static void step_down(struct replica *replica, const struct verdict *end, const char *tail)
{
    struct claim *claim = &replica->claim;
    struct json *details = details_of(tail);
    struct buf done = {0};
    char *cause = add_figures(replica, end, details);
    replica_note_mishap(replica, "out_of_memory", cause, tail);
    bool lowered = lower_ceiling(replica, end->on_gpu, &done);
    bool goes_on = lowered || (claim->approach != APPROACH_ALONE && has_idle_neighbour(replica));
    if (goes_on) {
        buf_add_str(&done, lowered ? "" : "evicted the idle models, and tried again.");
        replica_handle(replica, UPON_RELOAD, "it ran out of memory");
        claim->approach = lowered ? APPROACH_LOWER : APPROACH_ALONE;
        replica_describe(replica);
    } else {
        struct verdict failure = {.kind = VERDICT_OUT_OF_MEMORY, .code = ERR_OUT_OF_MEMORY};
        snprintf(failure.cause, sizeof failure.cause, "at its smallest settings (context %d) %s",
                 claim->plan.settings.context, cause);
        snprintf(failure.remedy, sizeof failure.remedy,
                 "free some memory or raise the process's limit, %sor choose a smaller model; then "
                 "retry",
                 claim->goal.min_context ? "lower its min_context, " : "");
        buf_add_str(&done, "gave up, since no lower step is left.");
        replica_fail(replica, &failure, tail);
    }
    json_set_str(details, "done", buf_str(&done));
    replica_add_remedy(replica, details);
    TELL(replica, goes_on ? EVENT_WARNING : EVENT_ERROR, "out_of_memory", details,
         "%s: %s; Kennel %s", replica->title, cause, buf_str(&done));
    buf_release(&done);
    free(cause);
}

/* Reads the end, and gives back the requests that the process held. */
static struct verdict read_end(struct replica *replica, const struct json *exit)
{
    const struct engine_kind *engine = engine_of(replica->member);
    int pid = replica->last_exit_pid;
    bool is_replaced = replica->reported_pid != pid && replica->reported_pid == replica->job_pid;
    if (replica->reported_pid && !is_replaced)
        keep_last_words(replica);
    const struct model_status *last = replica->last_words_pid ? &replica->last_words : NULL;
    struct verdict end = verdict_of_exit(exit, last, engine->process);
    if (engine->read_end)
        engine->read_end(&end);
    release_requests(replica, last ? replica->last_words_pid : pid,
                     end.code == ERR_OUT_OF_MEMORY ? end.code : ERR_WORKER_LOST, "", end.cause);
    replica->last_words_pid = 0;
    if (!replica->reported_pid)
        replica_handle(replica, UPON_RESTART, end.cause);
    return end;
}

static void take_end(struct replica *replica, const struct json *exit)
{
    struct member *member = replica->member;
    const char *tail = json_str(exit, "stderr_tail", NULL);
    struct verdict end = read_end(replica, exit);
    replica->started_ms = replica->host->exit_ms = monotonic_ms();
    if (member_forget_outdated_card(member)) {
        replica_handle(replica, UPON_RELOAD, "its file has changed");
    } else if (end.kind == VERDICT_CRASHED || end.kind == VERDICT_STALLED) {
        const char *kind = end.kind == VERDICT_CRASHED ? "crashed" : "stalled";
        ++*(end.kind == VERDICT_CRASHED ? &member->crashes : &member->stalls);
        replica_note_mishap(replica, kind, end.cause, tail);
        replica->served = replica->mishap.over = replica->state == REPLICA_SERVING;
        TELL(replica, EVENT_WARNING, kind, details_of(tail), "%s: %s", replica->title, end.cause);
    } else if (end.kind == VERDICT_OUT_OF_MEMORY) {
        member->ooms++;
        step_down(replica, &end, tail);
    } else if (end.kind == VERDICT_DEVICE_BUSY) {
        replica_note_mishap(replica, "device_busy", end.cause, tail);
        replica_handle(replica, UPON_RELOAD, "its device is busy");
        back_off(replica, end.cause);
    } else if (end.kind == VERDICT_FAILED) {
        replica_fail(replica, &end, tail);
    }
    fleet_wake();
}

/* The watchdog has given up: on a crash loop, or on a file that it cannot run. */
static void fail_as_job_did(struct replica *replica, const struct json *job)
{
    const struct member *member = replica->member;
    int64_t crashes = json_int(job, "crashes", 0);
    struct verdict failure = {.kind = VERDICT_FAILED, .code = ERR_MODEL_FAILED};
    if (crashes > 1 && replica_trouble(replica))
        snprintf(failure.cause, sizeof failure.cause, "%lld starts in a row on %.300s failed; %s",
                 (long long)crashes, member->card.path, replica_trouble(replica));
    else
        STR_COPY(failure.cause, json_str(job, "error", "its worker has ended"));
    snprintf(failure.remedy, sizeof failure.remedy, "see `kennel logs %s`%s, then retry the model",
             member->worker.name, host_is_server(replica->host) ? "" : " on that host");
    replica_fail(replica, &failure, json_str(json_get(job, "last_exit"), "stderr_tail", NULL));
}

void replica_take_job(struct replica *replica, const struct json *job)
{
    const struct json *exit = json_get(job, "last_exit");
    int64_t exit_ms = json_int(exit, "time_ms", 0);
    replica->job_pid = (int)json_int(job, "pid", 0);
    job = derived_status_of_tag(job, replica->tag);
    if (job && replica_traits(replica).has_job && exit_ms != replica->last_exit_ms &&
        str_eq(json_str(exit, "tag", NULL), replica->tag)) {
        replica->last_exit_ms = exit_ms;
        replica->last_exit_pid = (int)json_int(exit, "pid", 0);
        take_end(replica, exit);
    }
    /* A container that starts again hands out the same pids. */
    if (replica->job_pid == replica->last_exit_pid)
        replica->last_exit_pid = 0;
    if (replica_traits(replica).has_job && derived_status_has_ended(job))
        fail_as_job_did(replica, job);

    const char *state = json_str(job, "state", ""), *awaited = json_str(job, "waiting_for", NULL);
    bool is_starting = !replica->reported_pid && replica->state == REPLICA_LOADING;
    snprintf(replica->job_wait, sizeof replica->job_wait, "%s%s",
             str_eq(state, "stopping")                 ? "for its worker to stop and start again"
             : is_starting && str_eq(state, "backoff") ? "to start its worker again"
             : is_starting && awaited                  ? "the device is busy: "
                                                       : "",
             is_starting && awaited && !str_eq(state, "backoff") ? awaited : "");
}
