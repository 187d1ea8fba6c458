#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/web.h"
#include "webgui/core/loop.h"
#include "webgui/fleet/fleet.h"
#include "webgui/queue/queue.h"

struct fuzz_worker fuzz_worker;

static const struct card cards[] = {
    {.name = "coder", .fim_family = "qwen", .has_chat_template = true},
    {.name = "vectors"},
};
static const struct model models[] = {
    {.name = "coder",
     .roles = ROLE_BIT(ROLE_COMPLETION) | ROLE_BIT(ROLE_CHAT) | ROLE_BIT(ROLE_EDIT),
     .card = &cards[0],
     .status.phase = PHASE_SERVING,
     .context = 2048},
    {.name = "vectors",
     .roles = ROLE_BIT(ROLE_EMBEDDING),
     .card = &cards[1],
     .status.phase = PHASE_SERVING,
     .context = 512},
};

size_t fleet_count(void)
{
    return ARRAY_LEN(models);
}

const struct model *fleet_at(size_t index)
{
    return index < ARRAY_LEN(models) ? &models[index] : NULL;
}

const struct model *fleet_find(const char *name)
{
    return str_eq(name, models[0].name)   ? &models[0]
           : str_eq(name, models[1].name) ? &models[1]
                                          : NULL;
}

const struct model *fleet_resolve(const char *name, enum role role, struct err *err)
{
    const struct model *model = &models[role == ROLE_EMBEDDING];
    if (str_empty(name) || str_eq(name, model->name))
        return model;
    err_set(err, ERR_MODEL_NOT_FOUND, "there is no such model");
    return NULL;
}

int fleet_admit(const char *name, struct err *err)
{
    return fleet_find(name) ? 0 : fail_as(err, ERR_MODEL_NOT_FOUND, "there is no such model");
}

struct answering {
    struct run run;
    struct task task;
    struct sink sink;
    struct json *script; /* results on the wire */
    struct timer timer;
    bool ended;
};

static void add_result(struct json *script, struct result result)
{
    json_push(script, result_to_json(&result));
}

static void add_choice(struct json *script, const struct task *task, int index)
{
    static const char logprobs_text[] =
        "[{\"token\":\"é\",\"id\":1,\"bytes\":[195,169],\"logprob\":-1,"
        "\"top\":[{\"token\":\"b\",\"id\":2,\"bytes\":[98],\"logprob\":-2}]}]";
    struct json *logprobs =
        task->n_logprobs < 0 ? NULL
                             : json_parse(logprobs_text, strlen(logprobs_text), &(struct err){0});
    if (task->reasoning == REASONING_ON)
        add_result(script, (struct result){RESULT_REASONING, index, .text = "hm"});
    add_result(script, (struct result){RESULT_TEXT, index, fuzz_worker.text, .logprobs = logprobs});
    if (task->n_tools > 0)
        add_result(script, (struct result){RESULT_CALL, index, "{}", .name = task->tools[0].name});
    add_result(script, (struct result){RESULT_FINISH, index,
                                       .reason = task->n_tools ? FINISH_CALLS : FINISH_END});
    json_free(logprobs);
}

static struct json *proper_script(const struct task *task)
{
    static const float vector[] = {0.5F, -0.5F, 0.5F, 0.5F};
    struct json *script = json_new_array(), *tokens = json_new_array();
    json_set_int(json_push_object(tokens), "id", 1);
    add_result(script, (struct result){RESULT_ACCEPTED, .usage.prompt_tokens = 3});
    if (task->kind == TASK_TOKENIZE || task->kind == TASK_TEMPLATE)
        add_result(script,
                   (struct result){RESULT_TOKENS, .text = fuzz_worker.text, .tokens = tokens});
    else if (task->kind == TASK_EMBED)
        for (int i = 0; i < (int)task->n_inputs; i++)
            add_result(script,
                       (struct result){RESULT_VECTOR, i, .vector = vector, .n_dimensions = 4});
    else
        for (int i = 0; i < task->n_choices; i++)
            add_choice(script, task, i);
    json_free(tokens);
    return script;
}

/* Of a worker's results, the real queue checks only the index. */
static void pass_on(void *context, const struct result *result)
{
    struct answering *answering = context;
    const struct task *task = &answering->task;
    size_t count = result->type == RESULT_VECTOR ? task->n_inputs : (size_t)task->n_choices;
    if (answering->ended || (size_t)result->index >= count)
        return;
    answering->ended = result_is_last(result);
    answering->sink.receive(answering->sink.context, result);
}

static void answer(void *context)
{
    struct answering *answering = context;
    JSON_EACH (result, answering->script)
        result_from_json(result, pass_on, answering, &(struct err){0});
    pass_on(answering, &(struct result){RESULT_DONE, .usage = {3, .completion_tokens = 1}});
    json_free(answering->script);
    task_release(&answering->task);
    free(answering);
}

static void cancel(struct run *run)
{
    CONTAINER_OF(run, struct answering, run)->ended = true;
}

struct run *queue_submit(const char *model, struct task *task, struct sink sink, struct err *err)
{
    /* Whatever a dialect lets through, a worker must take. */
    struct answering *answering = xmalloc(sizeof *answering);
    *answering = (struct answering){.run.cancel = cancel, .sink = sink};
    struct json *on_wire = task_to_json(task);
    if (task_from_json(on_wire, &answering->task, err) < 0)
        BUG("the worker of %s refuses the task: %s", model, err->message);
    json_free(on_wire);
    task_release(task);
    fuzz_worker.n_tasks++;
    answering->script =
        fuzz_worker.results ? json_copy(fuzz_worker.results) : proper_script(&answering->task);
    timer_start(&answering->timer, 0, answer, answering);
    return &answering->run;
}
