#include "webgui/fleet/process.h"

#include <stdio.h>

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/fleet/describe.h"
#include "webgui/fleet/engine.h"
#include "webgui/fleet/machine.h"
#include "webgui/fleet/notes.h"
#include "webgui/fleet/replica.h"

/* A limit that no report shows, such as an rlimit, is probed by trying: first after so many of the
 * step-up delays, and four times later after each try that fails. */
#define FIRST_PROBE_DELAYS 12
#define MAX_PROBE_QUADRUPLINGS 5

static struct json *details_of(const char *tail)
{
    struct json *details = json_new_object();
    json_set_str(details, "stderr_tail", tail);
    return details;
}

static void announce(const struct replica *replica)
{
    const struct plan *plan = &replica->claim.plan;
    if (member_is_endpoint(replica->member)) {
        REPLICA_EVENT(replica, EVENT_INFO, "loaded", NULL, "%s is serving through %s",
                      replica->title, replica->member->assignment.source);
        return;
    }
    struct json *notes = replica_notes(replica);
    struct buf text = {0};
    JSON_EACH (note, notes)
        buf_printf(&text, " %s", json_as_str(note, ""));
    REPLICA_EVENT(
        replica, replica_is_degraded(replica) ? EVENT_WARNING : EVENT_INFO, "loaded", NULL,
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
    bool is_known = replica->reported_pid && before->failure.message[0] &&
                    before->failure.code == status->failure.code;
    if (engine->server && status->failure.message[0] && !is_known)
        REPLICA_EVENT(replica, EVENT_WARNING, "upstream_error", NULL,
                      "%s: its %s has failed a request (%s); `kennel status` has its last error",
                      replica->title, engine->server, err_code_name(status->failure.code));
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
                   !str_eq(before->detail, status->detail) ||
                   !str_eq(before->failure.message, status->failure.message);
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
    replica_release_requests(replica, FLEET_ANY_PID, ERR_WORKER_LOST,
                             " was lost during this request", cause);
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
    REPLICA_ON (other, replica->host)
        if (other != replica && other->state == REPLICA_SERVING && !other->claim.busy &&
            !other->claim.pinned && !other->claim.weightless)
            return true;
    return false;
}

/* Adds what the plan had and what the last report left free, on the device that ran out. Returns
 * the cause, which the caller frees. */
static char *add_figures(const struct replica *replica, const struct job_end *end,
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
    json_set_str(details, "cause", err_cause(&end->failure).text);
    return xasprintf("it ran out of memory with %s free at the last report and %s planned (%s)",
                     format_size(free_bytes).text, format_size(planned).text,
                     err_cause(&end->failure).text);
}

/* Reloads it a step lower; at the bottom it clears idle models away, and then fails. */
static void step_down(struct replica *replica, const struct job_end *end, const char *tail)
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
        struct err failure;
        err_set(&failure, ERR_OUT_OF_MEMORY, "at its smallest settings (context %d) %s",
                claim->plan.settings.context, cause);
        err_advise(
            &failure,
            "free some memory or raise the process's limit, %sor choose a smaller model; then "
            "retry",
            claim->goal.min_context ? "lower its min_context, " : "");
        buf_add_str(&done, "gave up, since no lower step is left.");
        replica_fail(replica, &failure, tail);
    }
    json_set_str(details, "done", buf_str(&done));
    replica_add_remedy(replica, details);
    REPLICA_EVENT(replica, goes_on ? EVENT_WARNING : EVENT_ERROR, "out_of_memory", details,
                  "%s: %s; Kennel %s", replica->title, cause, buf_str(&done));
    buf_release(&done);
    free(cause);
}

/* Reads the end, and gives back the requests that the process held. */
static struct job_end read_end(struct replica *replica, const struct json *exit)
{
    const struct engine_kind *engine = engine_of(replica->member);
    int pid = replica->last_exit_pid;
    bool is_replaced = replica->reported_pid != pid && replica->reported_pid == replica->job_pid;
    if (replica->reported_pid && !is_replaced)
        keep_last_words(replica);
    const struct model_status *last = replica->last_words_pid ? &replica->last_words : NULL;
    struct job_end end = job_end_of(exit, last, engine->process);
    if (engine->read_end)
        engine->read_end(&end);
    struct err_cause cause = err_cause(&end.failure);
    replica_release_requests(replica, last ? replica->last_words_pid : pid,
                             end.failure.code == ERR_OUT_OF_MEMORY ? ERR_OUT_OF_MEMORY
                                                                   : ERR_WORKER_LOST,
                             "", cause.text);
    replica->last_words_pid = 0;
    if (!replica->reported_pid)
        replica_handle(replica, UPON_RESTART, cause.text);
    return end;
}

static void take_end(struct replica *replica, const struct json *exit)
{
    struct member *member = replica->member;
    const char *tail = json_str(exit, "stderr_tail", NULL);
    struct job_end end = read_end(replica, exit);
    struct err_cause cause = err_cause(&end.failure);
    replica->started_ms = replica->host->exit_ms = monotonic_ms();
    if (member_forget_outdated_card(member)) {
        replica_handle(replica, UPON_RELOAD, "its file has changed");
    } else if (end.kind == END_CRASHED || end.kind == END_STALLED) {
        const char *kind = end.kind == END_CRASHED ? "crashed" : "stalled";
        ++*(end.kind == END_CRASHED ? &member->crashes : &member->stalls);
        replica_note_mishap(replica, kind, cause.text, tail);
        replica->served = replica->mishap.over = replica->state == REPLICA_SERVING;
        REPLICA_EVENT(replica, EVENT_WARNING, kind, details_of(tail), "%s: %s", replica->title,
                      cause.text);
    } else if (end.kind == END_OUT_OF_MEMORY) {
        member->ooms++;
        step_down(replica, &end, tail);
    } else if (end.kind == END_DEVICE_BUSY) {
        replica_note_mishap(replica, "device_busy", cause.text, tail);
        replica_handle(replica, UPON_RELOAD, "its device is busy");
        replica_back_off(replica, cause.text);
    } else if (end.kind == END_FAILED) {
        replica_fail(replica, &end.failure, tail);
    }
    fleet_wake();
}

/* The watchdog has given up: on a crash loop, or on a file that it cannot run. */
static void fail_as_job_did(struct replica *replica, const struct json *job)
{
    const struct member *member = replica->member;
    int64_t crashes = json_int(job, "crashes", 0);
    struct err failure;
    if (crashes > 1 && replica_trouble(replica))
        err_set(&failure, ERR_MODEL_FAILED, "%lld starts in a row on %.300s failed; %s",
                (long long)crashes, member->card.path, replica_trouble(replica));
    else
        err_set(&failure, ERR_MODEL_FAILED, "%s", json_str(job, "error", "its worker has ended"));
    err_advise(&failure, "see `kennel logs %s`%s, then retry the model", member->worker.name,
               host_is_server(replica->host) ? "" : " on that host");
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
