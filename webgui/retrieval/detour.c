#include "webgui/retrieval/detour.h"

#define UNKNOWN_CONTEXT 4096

void detour_go_on(struct detour *detour, struct sink through)
{
    struct err err;
    const struct model *model = fleet_find(detour->model);
    if (!model)
        err_set(&err, ERR_MODEL_NOT_FOUND, "the model %s has just been removed", detour->model);
    else if (retrieval_check_model(model, &err) == 0 &&
             (detour->onward = typing_submit(model, &detour->task, through, &err)))
        return;
    through.receive(through.context, &(struct result){.type = RESULT_ERROR, .error = &err});
}

void detour_release(struct detour *detour)
{
    if (detour->onward)
        run_cancel(detour->onward);
    lookup_cancel(detour->lookup);
    task_release(&detour->task);
}

static struct detour detour_for(const struct caller *caller, const struct model *model,
                                struct retrieval *retrieval, struct err *err)
{
    struct detour detour = {
        .lookup = lookup_new(caller, &retrieval->source, retrieval->source != NULL, err),
        .context = model->context > 0 ? model->context : UNKNOWN_CONTEXT,
        .on_gpu = model->status.on_gpu || model->planned_gpu_bytes > 0,
        .retrieval = retrieval};
    STR_COPY(detour.model, model->name);
    retrieval_release(retrieval);
    return detour;
}

struct run *retrieval_submit(const struct caller *caller, const struct model *model,
                             struct retrieval *retrieval, struct task *task, struct sink sink,
                             struct err *err)
{
    /* A warm-up, which generates nothing, is at no cursor. */
    bool is_fill = task->kind == TASK_FILL && task->max_tokens != 0;
    if (retrieval->off || task_is_exact(task) || (!is_fill && task->kind != TASK_CHAT))
        return typing_submit(model, task, sink, err);
    struct detour detour = detour_for(caller, model, retrieval, err);
    detour.task = *task;
    detour.sink = sink;
    *task = (struct task){0};
    if (detour.lookup && (!retrieval->source || retrieval_check_model(model, err) == 0))
        return (is_fill ? completion_retrieve : chat_retrieve)(detour, model, err);
    detour_release(&detour);
    return NULL;
}

struct run *retrieval_add_to_fill(const struct model *model, struct retrieval *retrieval,
                                  struct task *task, loop_fn *done, void *context, struct err *err)
{
    if (retrieval_check_model(model, err) < 0)
        return NULL;
    struct detour detour =
        detour_for(&(struct caller){.kind = CALLER_ADMIN}, model, retrieval, err);
    if (detour.lookup && detour.lookup->has_index)
        return completion_measure(detour, task, done, context);
    if (detour.lookup)
        err_set(err, ERR_CONFLICT, "%s has no index yet" REMEDY "see `kennel source list`",
                retrieval->source);
    detour_release(&detour);
    return NULL;
}
