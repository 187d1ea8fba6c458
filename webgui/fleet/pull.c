#include "webgui/fleet/pull.h"

#include <unistd.h>

#include "lib/card/vllm.h"
#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/core/config.h"
#include "webgui/fleet/machine.h"
#include "webgui/fleet/member.h"
#include "webgui/fleet/replica.h"

#define FIRST_NETWORK_RETRY_MS INT64_C(60000)
#define MAX_NETWORK_DOUBLINGS 6

static void start(struct member *member)
{
    static const enum phase first_phase[] = {[SOURCE_HUB] = PHASE_DOWNLOADING,
                                             [SOURCE_GGUF] = PHASE_LOADING,
                                             [SOURCE_SAFETENSORS] = PHASE_CONVERTING};
    const struct assignment *assignment = &member->assignment;
    struct err err;
    /* Whether `auto` wants its safetensors too depends on the GPUs. */
    if (!fleet.server.report_ms && vllm_is_present(config.data_dir) &&
        !machine_is_fresh(&fleet.server))
        return;
    if (assignment->kind == SOURCE_GGUF && access(assignment->source, R_OK) < 0) {
        err_set_errno(&err, "cannot read %.800s", assignment->source);
        err.code = ERR_MODEL_INVALID;
        replica_fail_with(member->local, &err, "put the file back, or remove the model");
        return;
    }
    member->pull_status = (struct model_status){.phase = first_phase[assignment->kind]};
    const char *arguments[] = {"pull",
                               assignment->source,
                               "--name",
                               assignment->name,
                               member->model.engine == ENGINE_VLLM ? "--safetensors" : NULL,
                               NULL};
    if (runner_start(&member->pull, arguments, NULL, &err) < 0)
        replica_fail_with(member->local, &err, "mend that, then retry the model");
}

static void finish(struct member *member)
{
    struct err err;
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

static void fail_pull(struct member *member, const struct err *err)
{
    const struct json *exit = json_get(derived_job_status(&member->pull.job), "last_exit");
    struct err failure;
    err_set(&failure, err->code, "%s" REMEDY "%s", err_cause(err).text, err_remedy(err));
    replica_fail(member->local, &failure, json_str(exit, "stderr_tail", NULL));
    int doublings = MIN(member->pull_attempts, MAX_NETWORK_DOUBLINGS);
    member->pull_attempts++;
    if (err->code == ERR_NETWORK)
        member->local->retry_at_ms = monotonic_ms() + (FIRST_NETWORK_RETRY_MS << doublings);
}

void pull_follow(struct member *member)
{
    struct err err;
    struct model_status status;
    enum runner_news news = runner_follow(&member->pull, &err);
    if (member->removed || replica_traits(member->local).failed || member->model.card)
        return;
    if (news == RUNNER_EXITED)
        finish(member);
    else if (news == RUNNER_FAILED)
        fail_pull(member, &err);
    else if (runner_is_idle(&member->pull))
        start(member);
    else if (member->pull.report &&
             model_status_from_json(member->pull.report, &status, &err) == 0 &&
             status.phase != PHASE_IDLE)
        member->pull_status = status;
}

void pull_wake_fleet(void)
{
    MEMBER_EACH (member)
        if (!runner_is_idle(&member->pull))
            fleet_wake();
}
