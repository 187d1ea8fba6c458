#include "webgui/fleet/describe.h"

#include <stdio.h>

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/fleet/hardware.h"
#include "webgui/fleet/upstream.h"
#include "webgui/hosts/hosts.h"

#define SET_TEXT(array, ...) snprintf((array), sizeof(array), __VA_ARGS__)
#define MAX_RETRY_AFTER_S 30

char *member_names(uint64_t tenants)
{
    struct buf names = {0};
    for (size_t i = 0; i < member_count(); i++)
        if (tenants & TENANT_BIT(i))
            buf_printf(&names, "%s%s", names.len ? ", " : "", member_at(i)->model.name);
    return buf_detach(&names);
}

static void describe_failure(const struct verdict *verdict, struct model_status *status)
{
    status->phase = PHASE_FAILED;
    status->code = verdict->code;
    status->wanted_bytes = verdict->wanted_bytes;
    STR_COPY(status->cause, verdict->cause);
    STR_COPY(status->remedy, verdict->remedy);
}

static void describe_refusal(const struct decision *decision, const char *others,
                             struct model_status *status)
{
    status->phase = PHASE_FAILED;
    status->code = decision->fit.why.code;
    STR_COPY(status->cause, decision->fit.why.message);
    const char *gpu_error = hardware_report()->gpu_error;
    if (decision->move == MOVE_REFUSE_PINNED)
        SET_TEXT(status->remedy, "or unpin %s, which holds the rest", others);
    else if (decision->move == MOVE_REFUSE_GPU)
        SET_TEXT(status->remedy,
                 "%.300s%sKennel picks no other by itself: bring it back, or set the model's gpus "
                 "to another GPU or to \"cpu\"",
                 gpu_error, gpu_error[0] ? "; " : "");
}

static void describe_wait(const struct member *member, struct model_status *status)
{
    const struct decision *decision = &member->decision;
    char *others = member_names(decision->others);
    if (move_is_refusal(decision->move)) {
        describe_refusal(decision, others, status);
    } else if (decision->move == MOVE_AWAIT_DEVICE) {
        SET_TEXT(status->detail, "the device is busy, since other programs hold its memory: %.*s",
                 (int)strcspn(decision->fit.why.message, ";"), decision->fit.why.message);
    } else if (member->busy_tries) {
        STR_COPY(status->detail, "the device is busy");
    } else if (member->stepping_down) {
        status->phase = PHASE_OUT_OF_MEMORY;
    } else if (decision->move == MOVE_AWAIT_EXIT) {
        SET_TEXT(status->detail, "for the memory of %s, which is being unloaded", others);
    } else if (decision->move == MOVE_AWAIT_IDLE) {
        SET_TEXT(status->detail, "for the memory of %s, which is busy", others);
    } else if (member_is_endpoint(member)) {
        STR_COPY(status->detail, "to start its worker");
    } else {
        STR_COPY(status->detail, "for the devices to be measured");
    }
    free(others);
}

/* Its worker goes on taking requests, each of which finds out whether the endpoint is back. */
static bool has_lost_its_endpoint(const struct member *member)
{
    const struct model_status *reported = &member->reported;
    return member->reported_pid && reported->phase == PHASE_SERVING && reported->cause[0] &&
           reported->code == ERR_NETWORK && member_is_endpoint(member);
}

static void describe_worker(const struct member *member, struct model_status *status)
{
    const struct json *job = derived_job_status(&member->worker);
    const char *state = json_str(job, "state", ""), *awaited = json_str(job, "waiting_for", NULL);
    if (str_eq(state, "stopping")) {
        STR_COPY(status->detail, "for its worker to stop and start again");
    } else if (member->reported_pid && member->reported.phase == PHASE_FAILED) {
        /* It has failed once its end has been judged, which may find a busy device instead. */
        SET_TEXT(status->detail, "for its worker to end: %s", member->reported.cause);
    } else if (has_lost_its_endpoint(member)) {
        *status = member->reported;
        status->phase = PHASE_WAITING;
        status->progress = 0;
        STR_COPY(status->detail, "for its endpoint to answer again");
    } else if (member->reported_pid) {
        *status = member->reported;
    } else if (member->tenant.residence == RESIDENCE_SERVING) {
        status->phase = PHASE_SERVING;
    } else if (str_eq(state, "backoff")) {
        STR_COPY(status->detail, "to start its worker again");
    } else if (awaited) {
        SET_TEXT(status->detail, "the device is busy: %s", awaited);
    } else {
        status->phase = PHASE_LOADING;
        STR_COPY(status->detail, "starting its worker");
    }
}

static void describe_pull(const struct member *member, struct model_status *status)
{
    /* A failure is told once it has been judged: a stand-in or another try may follow. */
    if (member->pull.state == DERIVED_ACTIVE && member->pull_status.phase < PHASE_SERVING)
        *status = member->pull_status;
    else
        STR_COPY(status->detail, "for its files");
}

static struct model_status status_of(const struct member *member)
{
    const struct tenant *tenant = &member->tenant;
    struct model_status status = {.phase = PHASE_WAITING};
    if (member->removed)
        STR_COPY(status.detail, "to be removed, once its processes have stopped");
    else if (member->failure.set)
        describe_failure(&member->failure.verdict, &status);
    else if (!member->model.card)
        describe_pull(member, &status);
    else if (tenant->residence == RESIDENCE_LEAVING && member->stepping_down)
        status.phase = PHASE_OUT_OF_MEMORY;
    else if (tenant->residence == RESIDENCE_LEAVING)
        SET_TEXT(status.detail, "for its worker to stop, since %s", member->leaving_because);
    else if (tenant->residence != RESIDENCE_OUT)
        describe_worker(member, &status);
    else if (tenant->wanted)
        describe_wait(member, &status);
    else
        status.phase = PHASE_IDLE;

    if (status.phase == PHASE_OUT_OF_MEMORY && !status.cause[0]) {
        status.code = ERR_OUT_OF_MEMORY;
        STR_COPY(status.cause, member->mishap.message);
        STR_COPY(status.remedy, "Kennel is loading it again with lower settings");
    }
    if (status.phase == PHASE_SERVING)
        status.progress = 1;
    return status;
}

void member_describe(struct member *member)
{
    struct model *model = &member->model;
    const struct tenant *tenant = &member->tenant;
    struct model_status status = status_of(member);
    hosts_amend_status(member, &status);
    if (status.phase != model->status.phase || status.progress != model->status.progress ||
        status.done_bytes != model->status.done_bytes)
        member->progress_ms = monotonic_ms();
    model->status = status;

    bool planned = tenant->residence == RESIDENCE_OUT && member->decision.fit.plan.settings.context;
    const struct plan *plan = planned ? &member->decision.fit.plan : &tenant->plan;
    model->context = hosts_context(member, plan->settings.context);
    if (member_is_endpoint(member))
        model->context = tenant->goal.context ? tenant->goal.context : member->endpoint.context;
    model->planned_bytes = plan->host.total + plan->gpu_bytes;
    model->planned_gpu_bytes = plan->gpu_bytes;
    bool expires = tenant->residence == RESIDENCE_SERVING && tenant->idle_timeout_ms > 0 &&
                   !tenant->pinned && !tenant->weightless;
    int64_t idle_ms = tenant->busy ? 0 : monotonic_ms() - tenant->last_used_ms;
    model->unload_at_ms = expires ? wall_ms() + tenant->idle_timeout_ms - idle_ms : 0;
}

bool member_is_ready(const struct member *member)
{
    if (member->removed || member->model.status.phase == PHASE_IDLE || hosts_serve(member))
        return true;
    return member->served && !has_lost_its_endpoint(member) &&
           member->decision.move != MOVE_REFUSE_SIZE && member->decision.move != MOVE_REFUSE_GPU;
}

int64_t member_since_progress_ms(const struct member *member)
{
    enum phase phase = member->model.status.phase;
    bool at_rest = phase == PHASE_SERVING || phase == PHASE_IDLE || phase == PHASE_FAILED;
    return at_rest ? 0 : monotonic_ms() - member->progress_ms;
}

static void add_progress(const struct member *member, struct buf *out)
{
    const struct model_status *status = &member->model.status;
    buf_printf(out, "%s %s, %d%%", status->phase == PHASE_TEST_BATCH ? "is running its" : "is",
               phase_name(status->phase), (int)(status->progress * 100));
    if (status->total_bytes > 0)
        buf_printf(out, " of %s", format_size(status->total_bytes).text);
    if (status->bytes_per_second > 0)
        buf_printf(out, " at %s/s", format_size(status->bytes_per_second).text);
    if (status->eta_ms > 0)
        buf_printf(out, ", %s left", format_duration(status->eta_ms).text);
    if (status->detail[0])
        buf_printf(out, " (%s)", status->detail);
    buf_printf(out, "; last progress %s ago",
               format_duration(monotonic_ms() - member->progress_ms).text);
}

static void add_wait(const struct member *member, struct buf *out)
{
    const char *detail = member->model.status.detail;
    bool continues = str_starts_with(detail, "for ") || str_starts_with(detail, "to ");
    buf_printf(out, "is waiting%s%s; 0%%, last progress %s ago", continues ? " " : ": ", detail,
               format_duration(monotonic_ms() - member->progress_ms).text);
}

static void add_retry_time(const struct member *member, struct buf *out)
{
    int64_t at_ms = member->failure.set ? member->failure.retry_at_ms
                    : member->busy_tries && member->tenant.residence == RESIDENCE_OUT
                        ? member->busy_retry_ms
                        : 0;
    if (at_ms > monotonic_ms())
        buf_printf(out, "; Kennel tries again in %s", format_duration(at_ms - monotonic_ms()).text);
}

static bool is_troubled(const struct member *member)
{
    return member->mishap.kind[0] && !member->mishap.over && !str_eq(member->mishap.kind, "failed");
}

/* Another engine has failed a request, and has answered none since. */
static bool has_engine_error(const struct member *member)
{
    return member->model.status.cause[0] && member->model.status.phase <= PHASE_SERVING;
}

/* One sentence, which the caller frees. */
static char *message_of(const struct member *member)
{
    const struct model_status *status = &member->model.status;
    struct buf out = {0};
    buf_printf(&out, "%s ", member->model.name);
    if (status->phase == PHASE_SERVING) {
        buf_printf(&out, "is serving%s%s%s",
                   !status->device[0]           ? ""
                   : member_is_endpoint(member) ? " through "
                                                : " on ",
                   status->device, member_is_degraded(member) ? ", degraded" : "");
    } else if (status->phase == PHASE_IDLE) {
        buf_add_str(&out, "is idle, and loads at its next request");
    } else if (status->phase == PHASE_FAILED || status->phase == PHASE_OUT_OF_MEMORY) {
        buf_printf(&out, "%s: %s%s%s", status->phase == PHASE_FAILED ? "has failed" : "is stopped",
                   status->cause, status->remedy[0] ? "; " : "", status->remedy);
    } else {
        (status->phase == PHASE_WAITING ? add_wait : add_progress)(member, &out);
        if (is_troubled(member))
            buf_printf(&out, "; before that, %s", member->mishap.message);
    }
    add_retry_time(member, &out);
    return buf_detach(&out);
}

void member_explain(const struct member *member, struct err *err)
{
    const struct model_status *status = &member->model.status;
    bool failed = status->phase == PHASE_FAILED;
    char *message = message_of(member);
    err_set(err,
            !failed                             ? ERR_MODEL_NOT_READY
            : status->code == ERR_OUT_OF_MEMORY ? ERR_OUT_OF_MEMORY
                                                : ERR_MODEL_FAILED,
            "%s", message);
    err->retry_after_s = failed ? 0 : CLAMP(status->eta_ms / 1000, 1, MAX_RETRY_AFTER_S);
    if (failed && member_is_endpoint(member))
        err->retry_after_s =
            (int)MAX(1, (member->failure.retry_at_ms - monotonic_ms() + 999) / 1000);
    free(message);
}

static void set_known(struct json *json, const char *key, int64_t value)
{
    json_set(json, key, value > 0 ? json_new_int(value) : json_new_null());
}

/* The engine's own words may quote somebody's request, so `member_explain()` never has them. */
static void add_engine_error(const struct member *member, const char *words, struct json *json)
{
    char *own = message_of(member), *message = xasprintf("%s; its last error: %s", own, words);
    json_set_str(json, "message", message);
    json_set_str(json, "error", words);
    json_set_str(json, "error_code", err_code_name(member->model.status.code));
    json_set_str(json, "cause", words);
    free(message);
    free(own);
}

void member_withhold_quotes(const struct member *member, struct json *json)
{
    if (has_engine_error(member))
        add_engine_error(
            member, "its engine has failed a request; `kennel status` gives an admin the words",
            json);
}

static void add_standing(const struct member *member, struct json *json)
{
    const struct model_status *status = &member->model.status;
    bool failed = status->phase == PHASE_FAILED || status->phase == PHASE_OUT_OF_MEMORY;
    char *message = message_of(member);
    json_set_str(json, "phase", phase_name(status->phase));
    json_set_number(json, "progress", status->progress);
    json_set_str(json, "message", message);
    json_set_str(json, "detail", status->detail);
    json_set_bool(json, "ready", member_is_ready(member));
    json_set_int(json, "since_progress_ms", member_since_progress_ms(member));
    set_known(json, "eta_ms", status->eta_ms);
    set_known(json, "bytes_per_second", status->bytes_per_second);
    set_known(json, "done_bytes", status->done_bytes);
    set_known(json, "total_bytes", status->total_bytes);
    json_set_str(json, "error",
                 failed                ? message
                 : is_troubled(member) ? member->mishap.message
                                       : NULL);
    json_set_str(json, "error_code", failed ? err_code_name(status->code) : NULL);
    json_set_str(json, "cause", failed ? status->cause : NULL);
    if (has_engine_error(member))
        add_engine_error(member, status->cause, json);
    set_known(json, "retry_after_s", status->retry_after_s);
    json_set_bool(json, "degraded", member_is_degraded(member));
    json_set(json, "notes", member_notes(member));
    member_add_remedy(member, json);
    free(message);
}

static void add_mishap(const struct mishap *mishap, struct json *json)
{
    struct json *last = json_set(json, "last_failure", mishap->kind[0] ? json_new_object() : NULL);
    if (!mishap->kind[0])
        return;
    json_set_str(last, "kind", mishap->kind);
    json_set_int(last, "time_ms", mishap->time_ms);
    json_set_str(last, "message", mishap->message);
    json_set_str(last, "stderr_tail", mishap->stderr_tail);
}

static void add_card(const struct card *card, struct json *json)
{
    json_set_str(json, "path", card && card->path[0] ? card->path : NULL);
    set_known(json, "file_bytes", card ? card->file_bytes : 0);
    set_known(json, "trained_context", card ? card->shape.trained_context : 0);
    json_set_str(json, "quantization", card && card->quantization[0] ? card->quantization : NULL);
    json_set_str(json, "licence", card && card->licence[0] ? card->licence : NULL);
    json_set_str(json, "fim_family", card && card->fim_family[0] ? card->fim_family : NULL);
}

static void add_default_roles(const struct member *member, struct json *json)
{
    unsigned roles = 0;
    struct err err;
    for (enum role role = 0; role < N_ROLES; role++)
        if (fleet_resolve(NULL, role, &err) == &member->model)
            roles |= ROLE_BIT(role);
    json_set(json, "default_for", roles_to_json(roles));
}

struct json *member_to_json(const struct member *member)
{
    const struct model *model = &member->model;
    const struct tenant *tenant = &member->tenant;
    bool loaded = tenant->residence != RESIDENCE_OUT && !tenant->weightless;
    struct json *json = assignment_to_json(&member->assignment);
    json_set(json, "roles", roles_to_json(model->roles));
    add_default_roles(member, json);
    add_standing(member, json);
    add_mishap(&member->mishap, json);
    add_card(model->card, json);
    upstream_add_json(member, json);
    set_known(json, "engine_pid", model->status.engine_pid);
    json_set_str(json, "job", model->card ? member->worker.name : member->pull.name);
    set_known(json, "pid", derived_job_pid(&member->worker));
    json_set_int(json, "planned_bytes", model->planned_bytes);
    json_set_int(json, "planned_gpu_bytes", model->planned_gpu_bytes);
    set_known(json, "warm_people", loaded ? tenant->plan.settings.parallel : 0);
    json_set_int(json, "used_bytes", model->status.used_bytes);
    json_set_str(json, "device", model->status.device[0] ? model->status.device : NULL);
    json_set_int(json, "context", model->context);
    json_set(json, "plan", loaded ? plan_to_json(&tenant->plan, NULL) : NULL);
    json_set_bool(json, "pinned", tenant->pinned);
    json_set_bool(json, "busy", tenant->busy);
    json_set_bool(json, "stand_in", member->stand_in_note[0]);
    set_known(json, "unload_at_ms", model->unload_at_ms);
    hosts_add_replicas(member, json);
    return json;
}
