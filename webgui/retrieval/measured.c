/* Retrieval for a fill that is being scored: no memory, no limit by key and no deadline. */
#include "lib/common/clock.h"
#include "webgui/retrieval/cursor_lookup.h"
#include "webgui/retrieval/settings.h"
#include "webgui/retrieval/snippets.h"

struct measured {
    struct run run;
    struct errand *errand;
    struct retrieval *retrieval;
    struct task *task;
    int room;
    int64_t began_us;
    loop_fn *done;
    void *context;
};

static void cancel(struct run *run)
{
    struct measured *measured = CONTAINER_OF(run, struct measured, run);
    errand_cancel(measured->errand);
    free(measured);
}

static void take_found(void *context, __attribute__((unused)) const struct reach *reach,
                       struct json *found)
{
    struct measured measured = *(struct measured *)context;
    free(context);
    retrieval_release(measured.retrieval);
    measured.retrieval->found = snippets_add(measured.task, found, measured.room);
    measured.retrieval->took_ms = (double)(monotonic_us() - measured.began_us) / 1000;
    json_free(found);
    measured.done(measured.context);
}

static int reach_one(const char *name, struct reach *reach, struct err *err)
{
    *reach = reach_of(&(struct caller){.kind = CALLER_ADMIN});
    if (reach_narrow(reach, &name, 1, err) < 0)
        return -1;
    if (!reach_has_index(reach))
        return fail_as(err, ERR_CONFLICT, "%s has no index yet; see `kennel source list`", name);
    return 0;
}

struct run *retrieval_add_to_fill(const struct model *model, struct retrieval *retrieval,
                                  struct task *task, loop_fn *done, void *context, struct err *err)
{
    struct reach reach;
    if (reach_one(retrieval->source, &reach, err) < 0) {
        reach_release(&reach);
        return NULL;
    }
    struct measured *measured = xmalloc(sizeof *measured);
    *measured = (struct measured){.run.cancel = cancel,
                                  .retrieval = retrieval,
                                  .task = task,
                                  .room = snippets_room(&task->fill, retrieval_context(model)),
                                  .began_us = monotonic_us(),
                                  .done = done,
                                  .context = context};
    measured->errand = cursor_lookup_start(&reach, retrieval, &task->fill,
                                           retrieval_fill_budget(model), take_found, measured);
    return &measured->run;
}
