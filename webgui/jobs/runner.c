#include "webgui/jobs/runner.h"

#include <unistd.h>

#include "webgui/jobs/job_end.h"
#include "webgui/records/events.h"

#define POLL_MS 100
#define MAX_CRASHES 3
#define MAX_REPORT_BYTES MIB

void runner_init(struct runner *runner, const char *template, const char *name, char *report_path)
{
    *runner = (struct runner){.template = template};
    runner->report_path = report_path;
    derived_job_init(&runner->job, template, name);
}

bool runner_is_idle(const struct runner *runner)
{
    return runner->job.state == DERIVED_NONE;
}

int runner_start(struct runner *runner, const char *const *arguments, struct json *keys,
                 struct err *err)
{
    unlink(runner->report_path);
    json_free(runner->report);
    runner->report = NULL;
    struct json *words = json_new_array();
    json_push(words, json_new_str("--data"));
    json_push(words, json_new_str("%DATA%"));
    for (; *arguments; arguments++)
        json_push(words, json_new_str(*arguments));
    jobs_step_within(POLL_MS);
    return derived_job_write(&runner->job, runner->template, words, keys, err);
}

void runner_stop(struct runner *runner)
{
    if (runner->job.state != DERIVED_ACTIVE)
        return;
    derived_job_drop(&runner->job);
    jobs_step_soon();
}

static void read_report(struct runner *runner)
{
    struct err err;
    struct json *report = json_parse_file(runner->report_path, MAX_REPORT_BYTES, &err);
    if (!report)
        return;
    json_free(runner->report);
    runner->report = report;
    double progress = json_number(report, "progress", 0);
    if (progress > runner->best_progress) {
        runner->best_progress = progress;
        runner->crashes = 0;
    }
}

/* Fills *failure, and returns the kind of event if another start may go better. */
static const char *explain_end(const struct runner *runner, const struct json *status,
                               struct err *failure)
{
    if (failure_from_json(runner->report, failure))
        return NULL;
    const struct json *exit = json_get(status, "last_exit");
    char *program = xasprintf("kennel-%s", runner->template);
    struct job_end end = job_end_of(exit, NULL, program);
    free(program);
    if (json_type(exit) == JSON_NULL) {
        end.kind = END_FAILED;
        err_set(&end.failure, ERR_INTERNAL, "%s",
                json_str(status, "error", "its job did not start"));
    }
    bool lacked_memory = end.kind == END_OUT_OF_MEMORY;
    *failure = end.failure;
    failure->code = lacked_memory ? ERR_OUT_OF_MEMORY : ERR_INTERNAL;
    remedy_offer(failure, ACTION_SHOW_LOG, runner->job.name,
                 lacked_memory ? "free some memory and try again; its log has more"
                               : "see its log");
    if (end.kind == END_FAILED || lacked_memory)
        return NULL;
    return end.kind == END_STALLED ? "stalled" : "crashed";
}

static enum runner_news take_end(struct runner *runner, struct err *failure)
{
    const struct json *status = derived_job_status(&runner->job);
    bool succeeded = str_eq(json_str(status, "state", NULL), "done");
    struct err found = {0};
    runner_stop(runner);
    const char *mishap = succeeded ? NULL : explain_end(runner, status, &found);
    if (mishap && ++runner->crashes < MAX_CRASHES) {
        event_add(EVENT_WARNING, mishap, runner->model, NULL, "%s: %.*s; starting it again",
                  runner->job.name, (int)found.cause_len, found.message);
        return RUNNER_NO_NEWS;
    }
    runner->crashes = 0;
    runner->best_progress = 0;
    if (succeeded)
        return RUNNER_EXITED;
    *failure = found;
    return RUNNER_FAILED;
}

enum runner_news runner_follow(struct runner *runner, struct err *failure)
{
    if (runner_is_idle(runner))
        return RUNNER_NO_NEWS;
    jobs_step_within(POLL_MS);
    derived_job_follow(&runner->job);
    read_report(runner);
    if (runner->job.state != DERIVED_ACTIVE || !derived_job_has_ended(&runner->job))
        return RUNNER_NO_NEWS;
    return take_end(runner, failure);
}
