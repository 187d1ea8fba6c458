#include "lib/worker/task.h"

struct task task_new(enum task_kind kind)
{
    return (struct task){
        .kind = kind,
        .sampling = {.temperature = 1, .top_p = 1, .repeat_penalty = 1, .seed = -1},
        .n_choices = 1,
        .max_tokens = -1,
        .n_logprobs = -1,
    };
}

void task_add_stop(struct task *task, const char *stop)
{
    *ARRAY_PUSH(task->stops, task->n_stops) = xstrdup(stop);
}

void task_add_text(struct task *task, const char *text)
{
    ARRAY_PUSH(task->inputs, task->n_inputs)->text = xstrdup(text);
}

void task_add_message(struct task *task, const char *role, const char *content)
{
    *ARRAY_PUSH(task->messages, task->n_messages) =
        (struct chat_message){xstrdup(role), xstrdup(content)};
}

void task_add_snippet(struct task *task, const char *path, const char *text)
{
    *ARRAY_PUSH(task->fill.snippets, task->fill.n_snippets) =
        (struct snippet){xstrdup(path), xstrdup(text)};
}

static struct task_input input_copy(const struct task_input *input)
{
    struct task_input copy = {.text = xstrdup(input->text)};
    for (size_t i = 0; i < input->n_tokens; i++)
        *ARRAY_PUSH(copy.tokens, copy.n_tokens) = input->tokens[i];
    return copy;
}

struct task task_copy(const struct task *task)
{
    const struct fill *fill = &task->fill;
    struct task copy = *task;
    copy.user = xstrdup(task->user);
    copy.adapter = xstrdup(task->adapter);
    copy.adapter_digest = xstrdup(task->adapter_digest);
    copy.reference = xstrdup(task->reference);
    copy.fill = (struct fill){
        .prefix = xstrdup(fill->prefix),
        .typed = xstrdup(fill->typed),
        .suffix = xstrdup(fill->suffix),
        .closers = xstrdup(fill->closers),
        .path = xstrdup(fill->path),
        .repository = xstrdup(fill->repository),
        .language = xstrdup(fill->language),
        .min_indent = fill->min_indent,
        .soft_limit_ms = fill->soft_limit_ms,
    };
    copy.messages = NULL, copy.inputs = NULL, copy.stops = NULL, copy.sampling.biases = NULL;
    copy.n_messages = copy.n_inputs = copy.n_stops = copy.sampling.n_biases = 0;
    for (size_t i = 0; i < fill->n_snippets; i++)
        task_add_snippet(&copy, fill->snippets[i].path, fill->snippets[i].text);
    for (size_t i = 0; i < task->n_messages; i++)
        task_add_message(&copy, task->messages[i].role, task->messages[i].content);
    for (size_t i = 0; i < task->n_inputs; i++)
        *ARRAY_PUSH(copy.inputs, copy.n_inputs) = input_copy(&task->inputs[i]);
    for (size_t i = 0; i < task->n_stops; i++)
        task_add_stop(&copy, task->stops[i]);
    for (size_t i = 0; i < task->sampling.n_biases; i++)
        *ARRAY_PUSH(copy.sampling.biases, copy.sampling.n_biases) = task->sampling.biases[i];
    return copy;
}

static void fill_release(struct fill *fill)
{
    for (size_t i = 0; i < fill->n_snippets; i++) {
        free(fill->snippets[i].path);
        free(fill->snippets[i].text);
    }
    free(fill->snippets);
    free(fill->prefix);
    free(fill->typed);
    free(fill->suffix);
    free(fill->closers);
    free(fill->path);
    free(fill->repository);
    free(fill->language);
}

void task_release(struct task *task)
{
    for (size_t i = 0; i < task->n_messages; i++) {
        free(task->messages[i].role);
        free(task->messages[i].content);
    }
    for (size_t i = 0; i < task->n_inputs; i++) {
        free(task->inputs[i].text);
        free(task->inputs[i].tokens);
    }
    for (size_t i = 0; i < task->n_stops; i++)
        free(task->stops[i]);
    fill_release(&task->fill);
    free(task->messages);
    free(task->inputs);
    free(task->stops);
    free(task->sampling.biases);
    free(task->user);
    free(task->adapter);
    free(task->adapter_digest);
    free(task->reference);
    *task = (struct task){0};
}

static int check_limits(const struct task *task, struct err *err)
{
    size_t longest_stop = 0;
    for (size_t i = 0; i < task->n_stops; i++)
        longest_stop = MAX(longest_stop, strlen(task->stops[i]));
    const struct {
        size_t count, limit;
        const char *what;
    } limits[] = {
        {(size_t)task->n_choices, TASK_MAX_CHOICES, "choices"},
        {task->n_stops, TASK_MAX_STOPS, "stop strings"},
        {longest_stop, TASK_MAX_STOP_BYTES, "bytes in one stop string"},
        {task->n_inputs, TASK_MAX_INPUTS, "inputs"},
        {task->n_messages, TASK_MAX_MESSAGES, "messages"},
        {task->fill.n_snippets, TASK_MAX_SNIPPETS, "snippets"},
        {(size_t)MAX(task->n_logprobs, 0), TASK_MAX_LOGPROBS, "log-probabilities a token"},
        {task->sampling.n_biases, TASK_MAX_BIASES, "token biases"},
    };
    for (size_t i = 0; i < ARRAY_LEN(limits); i++)
        if (limits[i].count > limits[i].limit)
            return fail_invalid(err, "the request has %zu %s, and the limit is %zu; send fewer",
                                limits[i].count, limits[i].what, limits[i].limit);
    return 0;
}

int task_check(const struct task *task, struct err *err)
{
    bool needs_messages = task->kind == TASK_CHAT || task->kind == TASK_TEMPLATE;
    bool needs_inputs = !needs_messages && task->kind != TASK_FILL;
    if (task->n_choices < 1)
        return fail_invalid(err, "the request asks for no choice; ask for at least one");
    if (needs_messages && task->n_messages == 0)
        return fail_invalid(err, "the request has no messages; send at least one");
    if (needs_inputs && task->n_inputs == 0)
        return fail_invalid(err, "the request has no input; send at least one");
    return check_limits(task, err);
}

bool task_is_exact(const struct task *task)
{
    return task->exact || task->echo || task->n_logprobs >= 0;
}

enum task_priority task_priority(const struct task *task)
{
    if (task->kind == TASK_EMBED || task->background)
        return PRIORITY_EMBEDDING;
    return task->kind == TASK_CHAT ? PRIORITY_CHAT : PRIORITY_COMPLETION;
}

char *task_cache_owner(const struct task *task)
{
    return xasprintf("%s/%s", task->adapter_digest ? task->adapter_digest : "",
                     task->user ? task->user : "");
}
