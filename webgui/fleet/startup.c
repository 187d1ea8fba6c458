/* The fleet's settings, and its start. */
#include "lib/common/units.h"
#include "webgui/core/config.h"
#include "webgui/fleet/aliases.h"
#include "webgui/fleet/defaults.h"
#include "webgui/fleet/fleet.h"
#include "webgui/fleet/hardware.h"
#include "webgui/fleet/inspect.h"
#include "webgui/fleet/pull.h"
#include "webgui/fleet/reconcile.h"
#include "webgui/fleet/snapshot.h"
#include "webgui/fleet/spread.h"
#include "webgui/jobs/run_folder.h"

#define DEFAULT_STEP_UP_AFTER_MS 5000
#define DEFAULT_HOST_TIMEOUT_MS 6000
#define SHORTEST_HOST_TIMEOUT_MS 300
#define LONGEST_HOST_TIMEOUT_MS 120000
#define MAX_THREADS 1024

static int read_settings(int64_t *threads, struct err *err)
{
    const char *text = getenv("KENNEL_THREADS");
    fleet.step_up_after_ms = DEFAULT_STEP_UP_AFTER_MS;
    fleet.host_timeout_ms = DEFAULT_HOST_TIMEOUT_MS;
    if (env_duration("KENNEL_IDLE_TIMEOUT", &fleet.idle_timeout_ms, err) < 0 ||
        env_duration("KENNEL_BUSY_TIMEOUT", &fleet.busy_timeout_ms, err) < 0 ||
        env_duration("KENNEL_STEP_UP_AFTER", &fleet.step_up_after_ms, err) < 0 ||
        env_duration("KENNEL_HOST_TIMEOUT", &fleet.host_timeout_ms, err) < 0 ||
        env_bool("KENNEL_NO_LOCAL_MODELS", &fleet.no_local_models, err) < 0)
        return -1;
    if (fleet.host_timeout_ms < SHORTEST_HOST_TIMEOUT_MS ||
        fleet.host_timeout_ms > LONGEST_HOST_TIMEOUT_MS)
        return fail_invalid(err, "KENNEL_HOST_TIMEOUT must be from 300ms to 2m");
    if (!str_empty(text) && parse_int(text, 1, MAX_THREADS, threads, err) < 0)
        return fail_within(err, "KENNEL_THREADS");
    return 0;
}

static bool is_known_job(const char *job)
{
    MEMBER_EACH (member)
        if ((member->pull.job.state != DERIVED_NONE && str_eq(member->pull.job.name, job)) ||
            (member->worker.state != DERIVED_NONE && str_eq(member->worker.name, job)))
            return true;
    return false;
}

int fleet_start(const struct fleet_hooks *hooks, struct err *err)
{
    static const struct run_listener listener = {fleet_wake, hardware_read};
    int64_t threads = 0;
    fleet.hooks = *hooks;
    fleet.reconcile = fleet_reconcile;
    if (read_settings(&threads, err) < 0 || run_folder_start(&listener, err) < 0 ||
        aliases_start(err) < 0 || rules_load(err) < 0)
        return -1;
    hardware_start((int)threads);
    if (defaults_start(snapshot_restore(), err) < 0)
        return -1;
    derived_jobs_sweep(is_known_job);
    jobs_add_follower(pull_wake_fleet, NULL);
    jobs_add_follower(inspect_follow, NULL);
    hardware_read();
    return 0;
}
