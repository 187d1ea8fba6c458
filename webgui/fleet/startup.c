#include "webgui/fleet/startup.h"

#include <stdio.h>

#include "lib/common/log.h"
#include "lib/common/units.h"
#include "webgui/core/config.h"
#include "webgui/fleet/aliases.h"
#include "webgui/fleet/defaults.h"
#include "webgui/fleet/hardware.h"
#include "webgui/fleet/pull.h"
#include "webgui/fleet/snapshot.h"
#include "webgui/fleet/step.h"
#include "webgui/jobs/run_folder.h"

#define DEFAULT_STEP_UP_AFTER_MS 10000
#define MAX_THREADS 1024

static struct json *rows;

static void recall_options(struct assignment *assignment)
{
    struct assignment stored;
    struct err err;
    JSON_EACH (row, rows)
        if (str_eq(json_str(row, "source", NULL), assignment->source) &&
            assignment_from_json(row, &stored, &err) == 0 && stored.origin != ORIGIN_ADDED)
            assignment->options = stored.options;
}

struct member *startup_assign(const char *source, enum origin origin, struct err *err)
{
    struct assignment assignment;
    if (assignment_from_source(source, origin, &assignment, err) < 0)
        return NULL;
    struct member *same = member_with_source(assignment.source);
    if (same)
        return same;

    char stem[sizeof assignment.name];
    STR_COPY(stem, assignment.name);
    for (int number = 2; member_named(assignment.name) || aliases_named(assignment.name); number++)
        snprintf(assignment.name, sizeof assignment.name, "%s-%d", stem, number);
    recall_options(&assignment);
    return member_add(&assignment, err);
}

static void assign_added(void)
{
    JSON_EACH (row, rows) {
        struct assignment assignment;
        struct err err;
        if (assignment_from_json(row, &assignment, &err) < 0 ||
            (assignment.origin == ORIGIN_ADDED && !member_named(assignment.name) &&
             !member_add(&assignment, &err)))
            log_error("passing over a stored model: %s", err.message);
    }
}

/* An added model takes a default's place if it was given the role, or was made for it. */
static unsigned roles_without_a_model(void)
{
    unsigned open = ROLE_BIT(ROLE_COMPLETION) | ROLE_BIT(ROLE_CHAT);
    MEMBER_EACH (member) {
        unsigned filled = member->model.roles;
        if (!member->assignment.options.roles && member->model.card && !member->card.fim_family[0])
            filled &= ~ROLE_BIT(ROLE_COMPLETION);
        open &= ~filled;
    }
    return open;
}

static int assign_flags(struct err *err)
{
    for (size_t i = 0; i < config.models.count; i++) {
        struct member *member = startup_assign(config.models.words[i], ORIGIN_FLAG, err);
        if (!member)
            return fail_within(err, "--model");
        member->named_by_flag = true;
    }
    if (config.models.count == 0 && !config.no_default_model)
        defaults_ask(roles_without_a_model());
    return 0;
}

static int read_settings(struct err *err)
{
    const char *text = getenv("KENNEL_THREADS");
    int64_t threads = 0;
    fleet_settings.step_up_after_ms = DEFAULT_STEP_UP_AFTER_MS;
    if (env_duration("KENNEL_IDLE_TIMEOUT", &fleet_settings.idle_timeout_ms, err) < 0 ||
        env_duration("KENNEL_BUSY_TIMEOUT", &fleet_settings.busy_timeout_ms, err) < 0 ||
        env_duration("KENNEL_STEP_UP_AFTER", &fleet_settings.step_up_after_ms, err) < 0)
        return -1;
    if (!str_empty(text) && parse_int(text, 1, MAX_THREADS, &threads, err) < 0)
        return fail_within(err, "KENNEL_THREADS");
    fleet_settings.threads = threads;
    return 0;
}

static void on_job_changed(__attribute__((unused)) const char *job)
{
    fleet_step_soon();
}

static void on_pull_changed(const char *name)
{
    MEMBER_EACH (member)
        if (!name || str_eq(member->model.name, name))
            pull_read_progress(member);
    fleet_step_soon();
}

static bool is_known_job(const char *job)
{
    MEMBER_EACH (member)
        if ((member->pull.state != DERIVED_NONE && str_eq(member->pull.name, job)) ||
            (member->worker.state != DERIVED_NONE && str_eq(member->worker.name, job)))
            return true;
    return false;
}

int fleet_start(struct err *err)
{
    static const struct run_listener listener = {on_job_changed, on_pull_changed, hardware_read};
    if (read_settings(err) < 0 || run_folder_start(&listener, err) < 0 || aliases_start(err) < 0 ||
        !(rows = assignment_rows(err)))
        return -1;
    bool resumed = snapshot_restore();
    assign_added();
    if (!resumed && assign_flags(err) < 0)
        return -1;
    derived_jobs_sweep(is_known_job);
    on_pull_changed(NULL);
    hardware_read();
    return 0;
}
