#include "webgui/fleet/worker.h"

#include <stdio.h>

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "lib/plan/worker_job.h"
#include "webgui/fleet/describe.h"
#include "webgui/fleet/hardware.h"
#include "webgui/fleet/oom.h"
#include "webgui/fleet/step.h"
#include "webgui/fleet/upstream.h"
#include "webgui/queue/queue.h"
#include "webgui/records/events.h"

#define FIRST_BUSY_RETRY_MS INT64_C(500)
#define MAX_BUSY_DOUBLINGS 6

static struct json *arguments_for(const struct member *member, const struct load_settings *settings)
{
    struct json *arguments =
        worker_job_arguments(member->model.name, member->worker.name, settings);
    if (member_is_upstream(member))
        upstream_add_arguments(member, arguments);
    return arguments;
}

bool worker_forget_outdated_card(struct member *member)
{
    if (assignment_card_is_current(&member->assignment, &member->card))
        return false;
    event_add(EVENT_INFO, "file_changed", member->model.name, NULL,
              "%s: its file %s has changed or is gone", member->model.name, member->card.path);
    member->model.card = NULL;
    member->tenant.ceiling.set = false;
    member->tenant.wanted = true;
    member->served = false;
    fleet_step_soon();
    return true;
}

static int check_roles(const struct member *member, struct err *err)
{
    unsigned embedding = ROLE_BIT(ROLE_EMBEDDING);
    if (member->card.shape.is_encoder && (member->model.roles & ~embedding))
        return fail_as(err, ERR_MODEL_INVALID, "it is an embedding model, and writes no text");
    return 0;
}

void worker_start(struct member *member, const struct plan *plan)
{
    struct tenant *tenant = &member->tenant;
    const struct load_settings *settings = &plan->settings;
    struct err err;
    if (worker_forget_outdated_card(member))
        return;
    if (check_roles(member, &err) < 0) {
        member_fail_with(member, &err, "give it the role embedding");
        return;
    }
    const char *template = member_is_upstream(member) ? "upstream" : "infer";
    if (derived_job_write(&member->worker, template, arguments_for(member, settings),
                          worker_job_gpu_keys(hardware_report(), settings), &err) < 0) {
        member_fail_with(member, &err, "mend that, then retry the model");
        return;
    }
    tenant->plan = *plan;
    tenant->residence = RESIDENCE_LOADING;
    tenant->needs_gpu = settings->n_gpus > 0;
    tenant->wanted = tenant->modest = false;
    tenant->roomy_since_ms = 0;
    member->must_reload = false;
    member->reported_pid = member->last_words_pid = 0;
    member->loaded_ms = monotonic_ms();
    member->loads++;
}

static void release_requests(struct member *member, int pid, enum err_code code, const char *cause)
{
    struct err why;
    err_set(&why, code, "%s: %s", member->model.name, cause);
    queue_worker_ended(member->model.name, pid, &why);
}

void worker_stop(struct member *member, const char *because, ...)
{
    if (member->worker.state != DERIVED_ACTIVE)
        return;
    va_list args;
    va_start(args, because);
    vsnprintf(member->leaving_because, sizeof member->leaving_because, because, args);
    va_end(args);
    if (member->reported_pid)
        release_requests(member, member->reported_pid, ERR_WORKER_LOST, member->leaving_because);
    if (member->tenant.residence != RESIDENCE_OUT)
        member->tenant.residence = RESIDENCE_LEAVING;
    derived_job_drop(&member->worker);
}

void worker_back_off(struct member *member, const char *why)
{
    int64_t now_ms = monotonic_ms();
    if (member->busy_tries == 0) {
        member->busy_since_ms = now_ms;
        event_add(EVENT_WARNING, "device_busy", member->model.name, NULL,
                  "%s is waiting for a busy device: %s", member->model.name, why);
    }
    member->busy_retry_ms =
        now_ms + (FIRST_BUSY_RETRY_MS << MIN(member->busy_tries, MAX_BUSY_DOUBLINGS));
    member->busy_tries++;
    fleet_step_at(member->busy_retry_ms);
}

static void announce(const struct member *member)
{
    const struct plan *plan = &member->tenant.plan;
    if (member_is_endpoint(member)) {
        event_add(EVENT_INFO, "loaded", member->model.name, NULL, "%s is serving through %s",
                  member->model.name, member->assignment.source);
        return;
    }
    struct json *notes = member_notes(member);
    struct buf text = {0};
    JSON_EACH (note, notes)
        buf_printf(&text, " %s", json_as_str(note, ""));
    event_add(member_is_degraded(member) ? EVENT_WARNING : EVENT_INFO, "loaded", member->model.name,
              NULL, "%s is serving on %s after %s, with a context of %d and %s planned.%s",
              member->model.name, member->reported.device[0] ? member->reported.device : "the CPU",
              format_duration(monotonic_ms() - member->loaded_ms).text, plan->settings.context,
              format_size(plan->host.total + plan->gpu_bytes).text, buf_str(&text));
    buf_release(&text);
    json_free(notes);
}

static void begin_serving(struct member *member)
{
    member->tenant.residence = RESIDENCE_SERVING;
    member->tenant.last_used_ms = monotonic_ms();
    member->tenant.wanted = member->tenant.crowded = member->stepping_down = false;
    member->served = member->mishap.over = true;
    member->busy_tries = 0;
    member->proven.context = 0;
    announce(member);
    fleet_step_soon();
}

int worker_report(struct member *member, const char *job, int pid,
                  const struct model_status *status, struct err *err)
{
    if (!str_eq(job, member->worker.name) || member->worker.state == DERIVED_NONE)
        return fail_as(err, ERR_CONFLICT, "this server did not start the job %.160s", job);
    if (member->worker.state != DERIVED_ACTIVE || member->failure.set ||
        pid == member->worker.last_exit_pid)
        return 1;

    /* A new process may report before the watchdog's word of the old one's end has been read. */
    if (member->reported_pid && member->reported_pid != pid) {
        member->last_words = member->reported;
        member->last_words_pid = member->reported_pid;
        member->tenant.residence = RESIDENCE_LOADING;
    }
    bool changed = member->reported_pid != pid || member->reported.phase != status->phase ||
                   member->reported.progress != status->progress ||
                   member->reported.used_bytes != status->used_bytes ||
                   !str_eq(member->reported.detail, status->detail) ||
                   !str_eq(member->reported.cause, status->cause);
    upstream_note_report(member, status);
    member->reported = *status;
    member->reported_pid = pid;
    if (status->phase == PHASE_SERVING && member->tenant.residence == RESIDENCE_LOADING)
        begin_serving(member);
    if (changed) {
        member_describe(member);
        status_changed();
    }
    return 0;
}

/* What the process that has ended last reported, or NULL; its reports no longer stand. */
static const struct model_status *take_last_words(struct member *member, int *pid)
{
    bool replaced =
        member->reported_pid != *pid && member->reported_pid == derived_job_pid(&member->worker);
    if (member->reported_pid && !replaced) {
        member->last_words = member->reported;
        member->last_words_pid = member->reported_pid;
        member->reported_pid = 0;
    }
    if (!member->reported_pid)
        member->tenant.residence = RESIDENCE_LOADING;
    if (!member->last_words_pid)
        return NULL;
    *pid = member->last_words_pid;
    member->last_words_pid = 0;
    return &member->last_words;
}

static void note_trouble(struct member *member, const char *kind, const struct verdict *verdict,
                         const char *tail)
{
    bool recovered = member->tenant.residence == RESIDENCE_SERVING;
    member_note_mishap(member, kind, verdict->cause, tail);
    member->served = member->mishap.over = recovered;
    member->loaded_ms = monotonic_ms();
    struct json *details = json_new_object();
    json_set_str(details, "stderr_tail", tail);
    event_add(EVENT_WARNING, kind, member->model.name, details, "%s: %s", member->model.name,
              verdict->cause);
}

static void judge_exit(struct member *member, const struct json *exit)
{
    int pid = json_int(exit, "pid", 0);
    const char *tail = json_str(exit, "stderr_tail", NULL);
    const char *subject =
        member->model.engine == ENGINE_LLAMA_SERVER ? "its llama-server" : "its worker";
    struct verdict verdict = verdict_of_exit(exit, take_last_words(member, &pid), subject);
    /* There is no lower step for memory that is somebody else's. */
    if (member_is_endpoint(member) && verdict.kind == VERDICT_OUT_OF_MEMORY) {
        member_fail(member, &verdict, tail);
        return;
    }
    release_requests(member, pid,
                     verdict.code == ERR_OUT_OF_MEMORY ? verdict.code : ERR_WORKER_LOST,
                     verdict.cause);
    if (worker_forget_outdated_card(member)) {
        worker_stop(member, "its file has changed");
        return;
    }
    switch (verdict.kind) {
    case VERDICT_STOPPED:
        member->loaded_ms = monotonic_ms();
        break;
    case VERDICT_CRASHED:
        member->crashes++;
        note_trouble(member, "crashed", &verdict, tail);
        break;
    case VERDICT_STALLED:
        member->stalls++;
        note_trouble(member, "stalled", &verdict, tail);
        break;
    case VERDICT_OUT_OF_MEMORY:
        oom_step_down(member, &verdict, tail);
        break;
    case VERDICT_DEVICE_BUSY:
        member_note_mishap(member, "device_busy", verdict.cause, tail);
        worker_stop(member, "its device is busy");
        worker_back_off(member, verdict.cause);
        member->tenant.wanted = true;
        break;
    case VERDICT_FAILED:
        member_fail(member, &verdict, tail);
        break;
    }
}

/* The watchdog has given up: on a crash loop, or on a file that it cannot run. */
static void fail_as_job_did(struct member *member)
{
    const struct json *status = derived_job_status(&member->worker);
    const char *tail = json_str(json_get(status, "last_exit"), "stderr_tail", NULL);
    int64_t crashes = json_int(status, "crashes", 0);
    struct verdict verdict = {.kind = VERDICT_FAILED, .code = ERR_MODEL_FAILED};
    if (crashes > 1 && member->mishap.kind[0] && !member->mishap.over)
        snprintf(verdict.cause, sizeof verdict.cause, "%lld starts in a row on %.300s failed; %s",
                 (long long)crashes, member->card.path, member->mishap.message);
    else
        STR_COPY(verdict.cause, json_str(status, "error", "its worker has ended"));
    snprintf(verdict.remedy, sizeof verdict.remedy, "see `kennel logs %s`, then retry the model",
             member->worker.name);
    member_fail(member, &verdict, tail);
}

static void follow_active(struct member *member)
{
    /* Somebody has restarted the failed job itself, which needs a plan like any other start. */
    if (member->failure.set && member->tenant.residence == RESIDENCE_OUT &&
        derived_job_pid(&member->worker)) {
        member_retry(member);
        return;
    }
    const struct json *exit = derived_job_take_exit(&member->worker);
    if (exit && !member->failure.set)
        judge_exit(member, exit);
    if (member->worker.state != DERIVED_ACTIVE)
        return;

    bool ended = derived_job_has_ended(&member->worker);
    if (ended && !member->failure.set)
        fail_as_job_did(member);
    /* A job that has failed for good keeps its file, so that its last lines stay in the status. */
    if (ended)
        member->tenant.residence = RESIDENCE_OUT;
    else if (member->failure.set && member->tenant.residence != RESIDENCE_OUT)
        worker_stop(member, "it has failed");
}

static void follow_job(struct member *member)
{
    struct tenant *tenant = &member->tenant;
    if (member->worker.state == DERIVED_ACTIVE)
        follow_active(member);
    derived_job_follow(&member->worker);
    if (member->worker.state != DERIVED_NONE || tenant->residence == RESIDENCE_OUT)
        return;

    if (tenant->residence != RESIDENCE_LEAVING) {
        release_requests(member, member->reported_pid, ERR_WORKER_LOST, "its job file was removed");
        tenant->wanted = true;
    }
    tenant->residence = RESIDENCE_OUT;
    member->reported_pid = 0;
    hardware_note_exit();
}

void worker_follow(struct member *member)
{
    follow_job(member);
    upstream_follow(member);
}
