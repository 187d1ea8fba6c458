/* Training again on a schedule. The schedule belongs to the latest run of its line, and passes to
 * a new run when it is due and the code has changed. */
#include <stdio.h>

#include "lib/common/clock.h"
#include "webgui/records/events.h"
#include "webgui/tuning/run.h"

#define CLOCK_CHECK_MS 60000 /* the clock may be set */

/* Asks for each source's scan if `refresh`. Returns whether any is under way. */
static bool sources_are_busy(const struct run *run, bool refresh)
{
    bool any = false;
    JSON_EACH (name, run->sources) {
        struct source *source = source_named(json_as_str(name, ""));
        if (refresh && json_str(source->settings, "location", NULL))
            source_ask(source, WISH_FETCH);
        any |= source_is_busy(source);
    }
    return any;
}

/* The plan is made again from what was asked for, since files and memory are no longer the same. */
static struct json *order_of(const struct run *run)
{
    const struct run_plan *plan = &run->plan;
    struct json *order = run_settings_to_json(&plan->settings);
    if (plan->settings.steps)
        json_remove(order, "minutes");
    json_set_str(order, "device", run_device(&plan->settings));
    json_set_str(order, "window", plan->window[0] ? plan->window : NULL);
    json_set_bool(order, "activate", plan->activate);
    json_set(order, "eval_lines", plan->eval_lines ? json_new_int(plan->eval_lines) : NULL);
    json_set_int(order, "every_ms", plan->every_ms);
    return order;
}

/* What a schedule has made and found no better would only fill the disk with copies of the code. */
static bool is_spent(const struct run *run)
{
    const struct adapter *adapter = adapters_find(run->name);
    return run->is_renewal && !str_eq(json_str(run->verdict, "verdict", NULL), "better") &&
           !(adapter && adapters_was_activated(adapter));
}

static void renew(struct run *run)
{
    struct json *order = order_of(run);
    struct run_proposal proposal;
    char name[ROW_NAME_BYTES];
    struct err err;
    struct run *next = NULL;
    int rc = run_propose(order, &proposal, &err);
    if (rc == 0 && proposal.plan.code_stamp != run->plan.code_stamp) {
        rc = run_choose_name(NULL, proposal.plan.settings.model, name, &err);
        next = rc == 0 ? run_new(name, &proposal.plan) : NULL;
    }
    json_free(order);
    if (rc < 0)
        event_add(EVENT_WARNING, "run_failed", run->plan.settings.model, NULL,
                  "the run %s could not be repeated, and will be tried again: %s", run->name,
                  err.message);
    run->renew_at_ms = next ? 0 : wall_ms() + run->plan.every_ms;
    run->plan.every_ms = next ? 0 : run->plan.every_ms;
    run_save(run, (struct receipt){0});
    jobs_step_soon();
    if (!next)
        return;
    next->is_renewal = true;
    run_save(next, (struct receipt){0});
    if (is_spent(run))
        run_remove(run);
}

void run_follow_schedule(struct run *run)
{
    struct err err;
    bool has_ended = run->course == COURSE_DONE || run->course == COURSE_FAILED;
    if (!run->plan.every_ms || !has_ended || run->removed || run_is_at_work(run) ||
        sources_check_present(run->sources, run->created_ms, &err) < 0)
        return;
    int64_t left_ms = run->renew_at_ms - wall_ms();
    if (left_ms > 0) {
        run->has_refreshed = false;
        jobs_step_within(MIN(left_ms, CLOCK_CHECK_MS));
        return;
    }
    bool is_busy = sources_are_busy(run, !run->has_refreshed);
    run->has_refreshed = true;
    if (!is_busy)
        renew(run);
}
