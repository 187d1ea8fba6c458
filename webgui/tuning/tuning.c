#include "webgui/tuning/tuning.h"

#include "lib/common/clock.h"
#include "webgui/evaluation/evaluation.h"
#include "webgui/records/events.h"
#include "webgui/tuning/run.h"
#include "webgui/tuning/source.h"

void tuning_add_status(struct json *status)
{
    json_set(status, "sources", sources_to_json());
    json_set(status, "runs", runs_to_json());
    json_set(status, "evaluations", evaluations_to_json());
}

int tuning_start(struct err *err)
{
    jobs_add_follower(sources_follow, sources_to_json);
    jobs_add_follower(runs_follow, runs_to_json);
    jobs_add_follower(evaluations_follow, evaluations_to_json);
    return sources_load(err) < 0 || evaluations_load(err) < 0 ? -1 : runs_load(err);
}
