#include "webgui/tuning/tuning.h"

#include "lib/common/clock.h"
#include "webgui/evaluation/evaluation.h"
#include "webgui/records/events.h"
#include "webgui/tuning/run.h"
#include "webgui/tuning/source.h"

static struct timer step_timer;
static int64_t step_due_ms;
static struct json *last_shown;

void tuning_add_status(struct json *status)
{
    json_set(status, "sources", sources_to_json());
    json_set(status, "runs", runs_to_json());
    json_set(status, "evaluations", evaluations_to_json());
}

static void step(__attribute__((unused)) void *context)
{
    sources_follow();
    runs_follow();
    evaluations_follow();
    struct json *shown = json_new_object();
    tuning_add_status(shown);
    if (!json_equal(shown, last_shown))
        status_changed();
    json_free(last_shown);
    last_shown = shown;
}

void tuning_step_within(int64_t delay_ms)
{
    int64_t due_ms = monotonic_ms() + delay_ms;
    if (timer_running(&step_timer) && step_due_ms <= due_ms)
        return;
    step_due_ms = due_ms;
    timer_start(&step_timer, delay_ms, step, NULL);
}

void tuning_step_soon(void)
{
    tuning_step_within(0);
}

int tuning_start(struct err *err)
{
    tuning_step_soon();
    return sources_load(err) < 0 || evaluations_load(err) < 0 ? -1 : runs_load(err);
}
