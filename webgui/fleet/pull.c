#include "webgui/fleet/pull.h"

#include <unistd.h>

#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/units.h"
#include "webgui/core/config.h"
#include "webgui/fleet/member.h"
#include "webgui/fleet/replica.h"

#define MAX_PROGRESS_BYTES MIB
#define MAX_ATTEMPTS 3
#define FIRST_NETWORK_RETRY_MS INT64_C(60000)
#define MAX_NETWORK_DOUBLINGS 6

static char *progress_path(const struct member *member)
{
    return data_path("run/models/%s.json", member->model.name);
}

void pull_read_progress(struct member *member)
{
    if (member->pull.state != DERIVED_ACTIVE)
        return;
    struct err err;
    struct model_status status;
    char *path = progress_path(member);
    struct json *json = json_parse_file(path, MAX_PROGRESS_BYTES, &err);
    if (json && model_status_from_json(json, &status, &err) == 0 && status.phase != PHASE_IDLE)
        member->pull_status = status;
    json_free(json);
    free(path);
}

static void start(struct member *member)
{
    static const enum phase first_phase[] = {[SOURCE_HUB] = PHASE_DOWNLOADING,
                                             [SOURCE_GGUF] = PHASE_LOADING,
                                             [SOURCE_SAFETENSORS] = PHASE_CONVERTING};
    const struct assignment *assignment = &member->assignment;
    struct err err;
    if (assignment->kind == SOURCE_GGUF && access(assignment->source, R_OK) < 0) {
        err_set_errno(&err, "cannot read %.800s", assignment->source);
        err.code = ERR_MODEL_INVALID;
        replica_fail_with(member->local, &err, "put the file back, or remove the model");
        return;
    }
    char *path = progress_path(member);
    unlink(path);
    free(path);
    member->pull_status = (struct model_status){.phase = first_phase[assignment->kind]};

    const char *words[] = {"--data",           "%DATA%", "pull",
                           assignment->source, "--name", assignment->name};
    struct json *arguments = json_new_array();
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        json_push(arguments, json_new_str(words[i]));
    if (derived_job_write(&member->pull, "models", arguments, NULL, &err) < 0)
        replica_fail_with(member->local, &err, "mend that, then retry the model");
}

static void finish(struct member *member)
{
    struct err err;
    derived_job_drop(&member->pull);
    if (card_read(config.data_dir, member->model.name, &member->card, &err) < 0) {
        replica_fail_with(member->local, &err, "retry the model");
        return;
    }
    member->model.card = &member->card;
    member->pull_attempts = 0;
    member_derive(member);
    member_demand(member);
    if (member->assignment.kind != SOURCE_GGUF)
        event_add(EVENT_INFO, "downloaded", member->model.name, NULL, "%s is on disk (%s)",
                  member->model.name, format_size(member->card.file_bytes).text);
}

static void judge_failure(struct member *member, const struct json *status)
{
    const struct json *exit = json_get(status, "last_exit");
    const char *tail = json_str(exit, "stderr_tail", NULL);
    pull_read_progress(member);
    struct verdict verdict = verdict_of_exit(exit, &member->pull_status, "kennel-models");
    if (json_type(exit) == JSON_NULL) {
        verdict.kind = VERDICT_FAILED;
        STR_COPY(verdict.cause, json_str(status, "error", "kennel-models did not start"));
    }
    int attempts = ++member->pull_attempts;
    if (verdict.kind != VERDICT_FAILED && attempts < MAX_ATTEMPTS) {
        const char *kind = verdict.kind == VERDICT_STALLED ? "stalled" : "crashed";
        replica_note_mishap(member->local, kind, verdict.cause, tail);
        event_add(EVENT_WARNING, kind, member->model.name, NULL, "%s: %s; trying again",
                  member->model.name, verdict.cause);
        derived_job_drop(&member->pull);
        return;
    }
    replica_fail(member->local, &verdict, tail);
    if (verdict.code == ERR_NETWORK)
        member->local->retry_at_ms =
            monotonic_ms() + (FIRST_NETWORK_RETRY_MS << MIN(attempts - 1, MAX_NETWORK_DOUBLINGS));
}

void pull_follow(struct member *member)
{
    derived_job_follow(&member->pull);
    if (member->removed || replica_traits(member->local).failed || member->model.card)
        return;
    const struct json *status = derived_job_status(&member->pull);
    if (member->pull.state == DERIVED_NONE)
        start(member);
    else if (member->pull.state != DERIVED_ACTIVE || !derived_job_has_ended(&member->pull))
        return;
    else if (str_eq(json_str(status, "state", NULL), "done"))
        finish(member);
    else
        judge_failure(member, status);
}
