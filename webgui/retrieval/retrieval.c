#include "webgui/retrieval/retrieval.h"

#include "webgui/retrieval/detour.h"
#include "webgui/retrieval/settings.h"
#include "webgui/typing/typing.h"

void detour_go_on(struct detour *detour, struct sink through)
{
    struct err err;
    const struct model *model = fleet_find(detour->model);
    if (!model)
        err_set(&err, ERR_MODEL_NOT_FOUND, "the model %s has just been removed", detour->model);
    else if ((detour->onward = typing_submit(model, &detour->task, through, &err)))
        return;
    through.receive(through.context, &(struct result){.type = RESULT_ERROR, .error = &err});
}

void detour_release(struct detour *detour)
{
    if (detour->onward)
        run_cancel(detour->onward);
    task_release(&detour->task);
}

/* A warm-up, which generates nothing, is at no cursor. */
static bool is_eligible(const struct retrieval *retrieval, const struct task *task)
{
    if (retrieval->off || task_is_exact(task))
        return false;
    return task->kind == TASK_CHAT ||
           (task->kind == TASK_FILL && task->max_tokens != 0 && retrieval_settings.for_completions);
}

struct run *retrieval_submit(const struct caller *caller, const struct model *model,
                             struct retrieval *retrieval, struct task *task, struct sink sink,
                             struct err *err)
{
    typing_take_apart(model, task);
    if (!is_eligible(retrieval, task))
        return typing_submit(model, task, sink, err);
    struct reach reach = reach_of(caller);
    if (retrieval->source && reach_narrow(&reach, &retrieval->source, 1, err) < 0) {
        reach_release(&reach);
        task_release(task);
        return NULL;
    }
    if (task->kind == TASK_CHAT ? reach.count == 0 : !reach_has_index(&reach)) {
        reach_release(&reach);
        return typing_submit(model, task, sink, err);
    }
    struct detour detour = {.caller = *caller, .retrieval = retrieval, .task = *task, .sink = sink};
    STR_COPY(detour.model, model->name);
    *task = (struct task){0};
    retrieval_release(retrieval);
    return (detour.task.kind == TASK_CHAT ? chat_retrieve : completion_retrieve)(&detour, model,
                                                                                 &reach, err);
}
