#include "webgui/fleet/describe.h"

#include <stdio.h>

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/fleet/notes.h"

#define SET_TEXT(array, ...) snprintf((array), sizeof(array), __VA_ARGS__)
#define MAX_RETRY_AFTER_S 30
#define BUSY_DEVICE_PATIENCE_MS 30000

static void describe_refusal(const struct replica *replica, struct model_status *status)
{
    const struct decision *decision = &replica->decision;
    const char *gpu_error = replica->host->report.gpu_error;
    status->phase = PHASE_FAILED;
    err_set(&status->failure, decision->fit.why.code, "%s", decision->fit.why.message);
    if (decision->move == MOVE_REFUSE_PINNED)
        err_advise(&status->failure, "or unpin %s, which holds the rest", replica->others);
    else if (decision->move == MOVE_REFUSE_GPU)
        err_advise(
            &status->failure,
            "%.300s%sKennel picks no other by itself: bring it back, or set the model's gpus "
            "to another GPU or to \"cpu\"",
            gpu_error, gpu_error[0] ? "; " : "");
}

static void describe_out(const struct replica *replica, struct model_status *status)
{
    const struct decision *decision = &replica->decision;
    char shortage[192];
    STR_COPY(shortage, err_cause(&decision->fit.why).text);
    if (move_is_refusal(decision->move))
        describe_refusal(replica, status);
    else if (!host_holds(replica->host, &replica->member->bundle))
        *status = host_bundle_status(replica->host, &replica->member->bundle);
    else if (replica->state == REPLICA_IDLE)
        status->phase = PHASE_IDLE;
    else if (decision->move == MOVE_AWAIT_ROOM)
        *status = (struct model_status){.phase = PHASE_IDLE,
                                        .detail = "there is no room beside the other models"};
    else if (decision->move == MOVE_AWAIT_DEVICE)
        SET_TEXT(status->detail, "the device is busy, since other programs hold its memory: %s",
                 shortage);
    else if (replica->busy_tries)
        STR_COPY(status->detail, "the device is busy");
    else if (replica->claim.approach >= APPROACH_LOWER)
        status->phase = PHASE_OUT_OF_MEMORY;
    else if (decision->move == MOVE_AWAIT_EXIT || decision->move == MOVE_AWAIT_IDLE)
        SET_TEXT(status->detail, "for the memory of %.200s, which is %s", replica->others,
                 decision->move == MOVE_AWAIT_EXIT ? "being unloaded" : "busy");
    else
        STR_COPY(status->detail, replica->claim.weightless ? "to start its worker"
                                                           : "for the devices to be measured");
}

/* Its worker goes on taking requests, each of which finds out whether the endpoint is back. */
static bool has_lost_its_endpoint(const struct replica *replica)
{
    const struct model_status *reported = &replica->reported;
    return replica->reported_pid && reported->phase == PHASE_SERVING &&
           reported->failure.message[0] && reported->failure.code == ERR_NETWORK &&
           member_is_endpoint(replica->member);
}

static void describe_worker(const struct replica *replica, struct model_status *status)
{
    if (replica->job_wait[0]) {
        STR_COPY(status->detail, replica->job_wait);
    } else if (replica->reported_pid && replica->reported.phase == PHASE_FAILED) {
        /* It has failed once its end has been judged, which may find a busy device instead. */
        SET_TEXT(status->detail, "for its worker to end: %.200s",
                 err_cause(&replica->reported.failure).text);
    } else if (has_lost_its_endpoint(replica)) {
        *status = replica->reported;
        status->phase = PHASE_WAITING;
        status->progress = 0;
        STR_COPY(status->detail, "for its endpoint to answer again");
    } else if (replica->reported_pid) {
        *status = replica->reported;
    } else if (replica->state == REPLICA_SERVING) {
        status->phase = PHASE_SERVING;
    } else {
        *status = (struct model_status){.phase = PHASE_LOADING, .detail = "starting its worker"};
    }
}

void replica_describe(struct replica *replica)
{
    const struct member *member = replica->member;
    struct state_traits traits = replica_traits(replica);
    struct model_status status = {.phase = PHASE_WAITING};
    if (member->removed)
        STR_COPY(status.detail, "to be removed, once its processes have stopped");
    else if (replica->host->lost)
        STR_COPY(status.detail, "for its host, which is out of contact");
    else if (traits.failed)
        status = (struct model_status){.phase = PHASE_FAILED, .failure = replica->failure};
    /* A download's failure is told once it has been judged: a stand-in or another try may follow.
     */
    else if (!member->model.card && member->pull.job.state == DERIVED_ACTIVE &&
             member->pull_status.phase < PHASE_SERVING)
        status = member->pull_status;
    else if (!member->model.card)
        STR_COPY(status.detail, "for its files");
    else if (traits.residence == RESIDENCE_OUT)
        describe_out(replica, &status);
    else if (traits.residence != RESIDENCE_LEAVING)
        describe_worker(replica, &status);
    else if (replica->claim.approach >= APPROACH_LOWER)
        status.phase = PHASE_OUT_OF_MEMORY;
    else
        SET_TEXT(status.detail, "for its worker to stop, since %s", replica->because);

    if (status.phase == PHASE_OUT_OF_MEMORY && !status.failure.message[0])
        err_set(&status.failure, ERR_OUT_OF_MEMORY,
                "%s" REMEDY "Kennel is loading it again with lower settings",
                replica->mishap.message);
    if (status.phase == PHASE_SERVING)
        status.progress = 1;
    replica->status = status;
}

/* The higher, the nearer to answering a request. */
static double nearness(const struct model_status *status)
{
    static const int ranks[N_PHASES] = {
        [PHASE_FAILED] = 0,     [PHASE_WAITING] = 1,       [PHASE_DOWNLOADING] = 2,
        [PHASE_CONVERTING] = 2, [PHASE_OUT_OF_MEMORY] = 3, [PHASE_IDLE] = 4,
        [PHASE_LOADING] = 5,    [PHASE_TEST_BATCH] = 6,    [PHASE_SERVING] = 7};
    return ranks[status->phase] + status->progress / 2;
}

const struct replica *member_speaker(const struct member *member)
{
    const struct replica *local = member->local, *best = NULL;
    if (member->removed || !member->model.card)
        return local;
    REPLICA_OF (replica, member) {
        if (replica->status.phase == PHASE_SERVING)
            return replica;
        if (!replica->host->lost && replica_is_shown(replica) &&
            (!best || nearness(&replica->status) > nearness(&best->status)))
            best = replica;
    }
    return !best || (local->chosen && replica_is_viable(local)) ? local : best;
}

static struct model_status status_of(const struct member *member, const struct replica *speaker)
{
    const struct model_status *own = &speaker->status;
    const char *host = speaker->host->name;
    struct model_status status = *own;
    if (member->model.card && !member->removed && !replica_is_shown(speaker))
        return (struct model_status){.phase = PHASE_WAITING,
                                     .detail =
                                         "for a worker host that may run it; `kennel host "
                                         "list` shows them, and `kennel host add NAME` adds one"};
    if (host_is_server(speaker->host))
        return status;
    if (own->phase == PHASE_SERVING)
        SET_TEXT(status.device, "%s%sthe host %s", own->device, own->device[0] ? " of " : "", host);
    else if (own->failure.message[0])
        err_set(&status.failure, own->failure.code, "on the host %s, %s" REMEDY "%s", host,
                err_cause(&own->failure).text, err_remedy(&own->failure));
    else
        SET_TEXT(status.detail, "%s%son the host %s", own->detail, own->detail[0] ? ", " : "",
                 host);
    status.failure.retry_after_s = own->failure.retry_after_s;
    return status;
}

void member_describe(struct member *member)
{
    replica_describe(member->local);
    struct model *model = &member->model;
    const struct replica *speaker = member_speaker(member);
    const struct claim *claim = &speaker->claim;
    struct model_status status = status_of(member, speaker);
    if (status.phase != model->status.phase || status.progress != model->status.progress ||
        status.done_bytes != model->status.done_bytes)
        member->progress_ms = monotonic_ms();
    model->status = status;

    bool planned = !replica_holds_memory(speaker) && speaker->decision.fit.plan.settings.context;
    const struct plan *plan = planned ? &speaker->decision.fit.plan : &claim->plan;
    model->context = plan->settings.context;
    REPLICA_OF (replica, member)
        if (replica->state == REPLICA_SERVING)
            model->context = MIN(model->context, replica->claim.plan.settings.context);
    if (member_is_endpoint(member))
        model->context = claim->goal.context ? claim->goal.context : member->endpoint.context;
    model->planned_bytes = plan->host.total + plan->gpu_bytes;
    model->planned_gpu_bytes = plan->gpu_bytes;
    bool expires = speaker->state == REPLICA_SERVING && claim->idle_timeout_ms > 0 &&
                   !claim->pinned && !claim->weightless;
    int64_t idle_ms = claim->busy ? 0 : monotonic_ms() - claim->last_used_ms;
    model->unload_at_ms = expires ? wall_ms() + claim->idle_timeout_ms - idle_ms : 0;
}

bool member_is_ready(const struct member *member)
{
    REPLICA_OF (replica, member)
        if (replica->served && (replica->chosen || replica->state == REPLICA_SERVING) &&
            !has_lost_its_endpoint(replica) && replica->decision.move != MOVE_REFUSE_SIZE &&
            replica->decision.move != MOVE_REFUSE_GPU)
            return true;
    return member->removed || member->model.status.phase == PHASE_IDLE;
}

bool member_is_down(const struct member *member)
{
    return member->model.status.phase == PHASE_FAILED || member->hostless_since_ms ||
           has_lost_its_endpoint(member->local);
}

bool member_has_served(const struct member *member)
{
    REPLICA_OF (replica, member)
        if (replica->served && str_eq(replica->loaded_goal, member->goal))
            return true;
    return false;
}

bool member_is_stuck(const struct member *member)
{
    int64_t due_ms = 0;
    if (member->hostless_since_ms)
        return fleet_is_due(member->hostless_since_ms + 2 * fleet.host_timeout_ms);
    REPLICA_OF (replica, member) {
        if (!replica_is_viable(replica))
            continue;
        if (!replica->busy_tries || replica_holds_memory(replica))
            return false;
        due_ms = MAX(due_ms, replica->busy_since_ms + BUSY_DEVICE_PATIENCE_MS);
    }
    return due_ms && fleet_is_due(due_ms);
}

const char *replica_trouble(const struct replica *replica)
{
    const struct mishap *mishap = &replica->mishap;
    return mishap->kind[0] && !mishap->over && !str_eq(mishap->kind, "failed") ? mishap->message
                                                                               : NULL;
}

static void add_progress(const struct model_status *status, struct buf *out)
{
    const char *detail = status->detail;
    if (status->phase == PHASE_WAITING) {
        bool continues = str_starts_with(detail, "for ") || str_starts_with(detail, "to ");
        buf_printf(out, "waiting%s%s", continues ? " " : ": ", detail);
        return;
    }
    buf_printf(out, "%s%s, %d%%", status->phase == PHASE_TEST_BATCH ? "running its " : "",
               phase_name(status->phase), (int)(status->progress * 100));
    if (status->total_bytes > 0)
        buf_printf(out, " of %s", format_size(status->total_bytes).text);
    if (status->bytes_per_second > 0)
        buf_printf(out, " at %s/s", format_size(status->bytes_per_second).text);
    if (status->eta_ms > 0)
        buf_printf(out, ", %s left", format_duration(status->eta_ms).text);
    if (detail[0])
        buf_printf(out, " (%s)", detail);
}

/* Ends the sentence in `out`. `progress_ms` is 0 where that is not told. */
static char *finish_message(struct buf *out, const struct replica *replica,
                            const struct model_status *status, int64_t progress_ms)
{
    int64_t now_ms = monotonic_ms();
    if (status->phase == PHASE_SERVING) {
        const char *by = member_is_endpoint(replica->member) ? " through " : " on ";
        buf_printf(out, "serving%s%s%s", status->device[0] ? by : "", status->device,
                   replica_is_degraded(replica) ? ", degraded" : "");
    } else if (status->phase == PHASE_IDLE) {
        buf_printf(out, "idle%s%s", status->detail[0] ? ": " : ", and loads at its next request",
                   status->detail);
    } else if (status->phase > PHASE_IDLE) {
        buf_add_str(out, status->failure.message);
    } else {
        add_progress(status, out);
        if (progress_ms)
            buf_printf(out, "; %slast progress %s ago",
                       status->phase == PHASE_WAITING && !status->failure.message[0] ? "0%, " : "",
                       format_duration(now_ms - progress_ms).text);
        if (replica_trouble(replica))
            buf_printf(out, "; before that, %s", replica_trouble(replica));
    }
    if (replica->retry_at_ms > now_ms && !replica_traits(replica).has_job)
        buf_printf(out, "; Kennel tries again in %s",
                   format_duration(replica->retry_at_ms - now_ms).text);
    return buf_detach(out);
}

char *replica_message(const struct replica *replica)
{
    return finish_message(&(struct buf){0}, replica, &replica->status, 0);
}

char *member_message(const struct member *member)
{
    const struct model_status *status = &member->model.status;
    struct buf out = {0};
    buf_printf(&out, "%s %s ", member->model.name,
               status->phase == PHASE_FAILED          ? "has failed:"
               : status->phase == PHASE_OUT_OF_MEMORY ? "is stopped:"
                                                      : "is");
    return finish_message(&out, member_speaker(member), status, member->progress_ms);
}

void member_explain(const struct member *member, struct err *err)
{
    const struct model_status *status = &member->model.status;
    bool failed = status->phase == PHASE_FAILED;
    char *message = member_message(member);
    err_set(err,
            !failed                                     ? ERR_MODEL_NOT_READY
            : status->failure.code == ERR_OUT_OF_MEMORY ? ERR_OUT_OF_MEMORY
                                                        : ERR_MODEL_FAILED,
            "%s", message);
    err->retry_after_s = failed ? 0 : CLAMP(status->eta_ms / 1000, 1, MAX_RETRY_AFTER_S);
    if (failed && member_is_endpoint(member))
        err->retry_after_s =
            (int)MAX(1, (member->local->retry_at_ms - monotonic_ms() + 999) / 1000);
    free(message);
}
