#include "webgui/hosts/replica_exit.h"

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/fleet/oom.h"
#include "webgui/fleet/step.h"
#include "webgui/hosts/view.h"
#include "webgui/queue/queue.h"
#include "webgui/records/events.h"

#include <stdio.h>

#define BUSY_RETRY_MS 5000

static void add_event(const struct replica *replica, enum event_level level, const char *kind,
                      const char *tail, const char *done)
{
    struct json *details = replica_details(replica);
    json_set_str(details, "stderr_tail", tail);
    event_add(level, kind, replica->bundle.name, details, "%s on the host %s: %s%s%s",
              replica->bundle.name, replica->host->name, replica->trouble.cause, *done ? "; " : "",
              done);
}

static void fail_for_good(struct replica *replica, const char *tail)
{
    replica->failed = true;
    replica->stepping_down = false;
    add_event(replica, EVENT_ERROR, "failed", tail, replica->trouble.remedy);
    replica_stop(replica, replica->trouble.cause);
}

static void step_down(struct replica *replica, const struct verdict *verdict, const char *tail)
{
    struct tenant *tenant = &replica->tenant;
    struct buf done = {0};
    buf_add_str(&done, "Kennel ");
    bool goes_on = oom_lower_ceiling(tenant, &replica->proven, &replica->failed_step_ups,
                                     verdict->on_gpu, &done);
    snprintf(replica->trouble.cause, sizeof replica->trouble.cause,
             "it ran out of memory with %s planned%s (%s)",
             format_size(tenant->plan.host.total + tenant->plan.gpu_bytes).text,
             goes_on ? "" : ", at its smallest settings", verdict->cause);
    STR_COPY(replica->trouble.remedy,
             goes_on ? "Kennel is loading it again with lower settings"
                     : "free some memory there or choose a smaller model, then retry the model");
    if (goes_on) {
        add_event(replica, EVENT_WARNING, "out_of_memory", tail, buf_str(&done));
        replica_stop(replica, "it ran out of memory");
        tenant->wanted = replica->stepping_down = true;
    } else {
        fail_for_good(replica, tail);
    }
    buf_release(&done);
}

/* The agent may tell of an end after the next process has reported. */
static struct verdict judge_and_release(struct replica *replica, const struct json *exit)
{
    bool replaced = replica->reported_pid && replica->reported_pid == replica->job_pid;
    const struct model_status *last =
        replica->reported_pid && !replaced ? &replica->reported : NULL;
    struct verdict verdict = verdict_of_exit(exit, last, "its worker");
    struct err why;
    err_set(&why, verdict.code == ERR_OUT_OF_MEMORY ? verdict.code : ERR_WORKER_LOST,
            "%s on the host %s: %s", replica->bundle.name, replica->host->name, verdict.cause);
    queue_replica_ended(replica->bundle.name, replica,
                        last ? replica->reported_pid : (int)json_int(exit, "pid", 0), &why);
    if (!replaced) {
        replica->reported_pid = 0;
        replica->tenant.residence = RESIDENCE_LOADING;
    }
    return verdict;
}

static void judge_exit(struct replica *replica, const struct json *exit)
{
    const char *tail = json_str(exit, "stderr_tail", NULL);
    struct verdict verdict = judge_and_release(replica, exit);
    if (verdict.kind != VERDICT_STOPPED)
        replica->trouble = verdict;
    switch (verdict.kind) {
    case VERDICT_STOPPED:
        break;
    case VERDICT_CRASHED:
    case VERDICT_STALLED:
        add_event(replica, EVENT_WARNING, verdict.kind == VERDICT_CRASHED ? "crashed" : "stalled",
                  tail, "");
        break;
    case VERDICT_OUT_OF_MEMORY:
        step_down(replica, &verdict, tail);
        break;
    case VERDICT_DEVICE_BUSY:
        replica_stop(replica, "its device is busy");
        replica->retry_at_ms = monotonic_ms() + BUSY_RETRY_MS;
        replica->tenant.wanted = true;
        break;
    case VERDICT_FAILED:
        fail_for_good(replica, tail);
        break;
    }
    fleet_step_soon();
}

/* The agent could not write the job, or the watchdog has given it up. NULL if neither. */
static const char *lasting_error(const struct json *entry, const char *tag)
{
    const struct json *job = json_get(entry, "job");
    const char *state = json_str(job, "state", "");
    bool ended = str_eq(json_str(job, "tag", NULL), tag) &&
                 (str_eq(state, "failed") || str_eq(state, "done"));
    if (ended || str_eq(state, "invalid"))
        return json_str(job, "error", "its worker has ended");
    return json_str(entry, "error", NULL);
}

void replica_judge(struct replica *replica, const struct json *entry)
{
    const struct json *exit = json_get(json_get(entry, "job"), "last_exit");
    int64_t time_ms = json_int(exit, "time_ms", 0);
    if (str_eq(json_str(exit, "tag", NULL), replica->tag) && time_ms != replica->last_exit_ms) {
        replica->last_exit_ms = time_ms;
        judge_exit(replica, exit);
    }
    const char *error = lasting_error(entry, replica->tag);
    if (!error || replica->tenant.residence == RESIDENCE_LEAVING)
        return;
    struct verdict verdict = {.kind = VERDICT_FAILED, .code = ERR_MODEL_FAILED};
    snprintf(verdict.cause, sizeof verdict.cause, "%.400s%s%.600s", error,
             replica->trouble.cause[0] ? "; " : "", replica->trouble.cause);
    STR_COPY(verdict.remedy, "see `kennel logs` on that host, then retry the model");
    replica->trouble = verdict;
    fail_for_good(replica, json_str(exit, "stderr_tail", NULL));
}

void replica_step_up(struct replica *replica)
{
    struct tenant *tenant = &replica->tenant;
    event_add(EVENT_INFO, "step_up", replica->bundle.name, replica_details(replica),
              "%s is loading again on the host %s with higher settings, for which there seems to "
              "be memory",
              replica->bundle.name, replica->host->name);
    replica_stop(replica, "it is stepping back up");
    replica->proven = tenant->plan.settings;
    tenant->ceiling.set = false;
    tenant->wanted = tenant->modest = true;
}
