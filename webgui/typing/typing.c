#include "webgui/typing/typing.h"

#include "lib/common/clock.h"
#include "lib/prompt/take_apart.h"
#include "webgui/core/config.h"
#include "webgui/core/loop.h"
#include "webgui/queue/queue.h"
#include "webgui/typing/anchor.h"
#include "webgui/typing/flight.h"
#include "webgui/typing/type_through.h"

#define SWEEP_MS 60000

static bool anchors_on = true, type_through_on = true;
static struct memory anchors, suggestions, places;
static struct timer sweep_timer;

int typing_start(struct err *err)
{
    if (env_bool("KENNEL_ANCHOR", &anchors_on, err) < 0)
        return -1;
    return env_bool("KENNEL_TYPE_THROUGH", &type_through_on, err);
}

/* Users' code does not stay in memory after they have stopped typing. */
static void sweep(void *unused)
{
    memory_expire(&anchors, monotonic_ms());
    memory_expire(&suggestions, monotonic_ms());
    memory_expire(&places, monotonic_ms());
    if (anchors.notes.count + suggestions.notes.count + places.notes.count > 0)
        timer_start(&sweep_timer, SWEEP_MS, sweep, unused);
}

static void sweep_later(void)
{
    if (!timer_running(&sweep_timer))
        timer_start(&sweep_timer, SWEEP_MS, sweep, NULL);
}

struct memory *typing_places(void)
{
    sweep_later();
    return &places;
}

static void remember(struct note *note)
{
    memory_add(&suggestions, note, monotonic_ms());
    sweep_later();
}

static struct run *answer_unaided(struct flight_plan plan, struct digest settings,
                                  const struct task *task, struct sink sink)
{
    struct suggestion rest;
    if (type_through_on &&
        type_through_recall(&suggestions, plan.owner, settings, task, monotonic_ms(), &rest)) {
        struct run *run = flight_replay(&rest, 1, sink);
        suggestion_release(&rest);
        return run;
    }
    return type_through_is_repeatable(task) ? flight_join(plan.owner, plan.request, sink) : NULL;
}

void typing_take_apart(const struct model *model, struct task *task)
{
    take_apart_raw(model->card ? fim_family_find(model->card->fim_family) : NULL, task);
    take_apart_leaked_sections(task);
}

struct run *typing_submit(const struct model *model, struct task *task, struct sink sink,
                          struct err *err)
{
    /* A warm-up, which generates nothing, is at no cursor. */
    if (task->kind != TASK_FILL || task_is_exact(task) || task->max_tokens == 0)
        return queue_submit(model->name, task, sink, err);

    char *owner = task_cache_owner(task);
    struct digest settings = digest_of_settings(task);
    struct flight_plan plan = {
        .owner = digest_of_owner(owner, model),
        .request = digest_of_request(settings, task),
        .landed = remember,
    };
    free(owner);
    struct run *run = answer_unaided(plan, settings, task, sink);
    if (run) {
        task_release(task);
        return run;
    }
    if (type_through_on)
        plan.note = type_through_note(plan.owner, settings, task);
    if (anchors_on) {
        anchor_fill(&anchors, plan.owner, &task->fill, monotonic_ms());
        sweep_later();
    }
    return flight_start(model->name, task, plan, sink, err);
}
