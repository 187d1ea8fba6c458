#include "webgui/retrieval/retrieval.h"

#include "webgui/retrieval/detour.h"

#define UNKNOWN_CONTEXT 4096

int retrieval_read(const struct json *body, struct retrieval *retrieval, struct err *err)
{
    const struct json *asked = json_get(body, "retrieval");
    enum json_type type = json_type(asked);
    if (type != JSON_NULL && type != JSON_BOOL && type != JSON_OBJECT)
        return fail_invalid(err, "\"retrieval\" must be true, false, or an object with any of "
                                 "\"source\", \"git_url\" and \"text\"");
    const struct json *tabbys = json_get(body, "debug_options");
    retrieval->git_url = json_str(json_get(body, "segments"), "git_url", NULL);
    retrieval->with_text = json_bool(tabbys, "return_snippets", false);
    retrieval->off = !json_as_bool(asked, true) ||
                     json_bool(tabbys, "disable_retrieval_augmented_code_completion", false);
    if (json_read_str(asked, "source", &retrieval->source, err) < 0 ||
        json_read_str(asked, "git_url", &retrieval->git_url, err) < 0 ||
        json_read_bool(asked, "text", &retrieval->with_text, err) < 0)
        return fail_within(err, "retrieval");
    if (str_empty(retrieval->source))
        retrieval->source = NULL;
    return 0;
}

/* Where Tabby's `return_snippets` has listed the plugin's own. */
static void add_to_tabbys(const struct json *passages, struct json *reply)
{
    struct json *snippets = json_edit(json_edit(reply, "debug_data"), "snippets");
    JSON_EACH (passage, snippets ? passages : NULL) {
        struct json *snippet = json_push_object(snippets);
        json_set_str(snippet, "filepath", json_str(passage, "path", ""));
        json_set_str(snippet, "body", json_str(passage, "text", ""));
    }
}

struct json *retrieval_report(const struct retrieval *retrieval, struct json *reply)
{
    if (retrieval->took_ms > 0 && json_get(reply, "timings"))
        json_set_number(json_edit(reply, "timings"), "retrieval_ms", retrieval->took_ms);
    if (!json_first(retrieval->found))
        return reply;
    add_to_tabbys(retrieval->found, reply);
    struct json *retrieved = json_set_array(reply, "retrieved");
    JSON_EACH (passage, retrieval->found) {
        struct json *shown = json_push(retrieved, json_copy(passage));
        if (!retrieval->with_text)
            json_remove(shown, "text");
    }
    return reply;
}

void retrieval_release(struct retrieval *retrieval)
{
    json_free(retrieval->found);
    retrieval->found = NULL;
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
    typing_take_apart(model, task);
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
        err_set(err, ERR_CONFLICT, "%s has no index yet; see `kennel source list`",
                retrieval->source);
    detour_release(&detour);
    return NULL;
}
