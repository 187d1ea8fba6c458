#include "lib/prompt/prompt.h"

#include "lib/prompt/chat/chat.h"
#include "lib/prompt/fill.h"

/* Text past both bounds is refused uncounted: tokenising it would hold up the worker's other users.
 */
#define ALWAYS_COUNTED_BYTES (1024 * 1024)
#define MAX_BYTES_PER_TOKEN 32
#define USUAL_BYTES_PER_TOKEN 4
#define MOST_COUNTED_BYTES (8 * 1024 * 1024)

static const char *subject(const struct task *task)
{
    return task->kind == TASK_CHAT ? "conversation" : "prompt";
}

static int overflow(struct err *err, size_t tokens, int context)
{
    err->tokens = (int)MIN(tokens, INT32_MAX);
    err->max_tokens = context - 1;
    return -1;
}

/* Reasoning before the user's last message is not counted, since formats leave it out. */
static size_t count_bytes(const struct task *task)
{
    size_t len = task->kind == TASK_RAW ? span_of(task->inputs[0].text).len : 0;
    size_t reasoning_len = 0;
    for (size_t i = 0; i < task->n_messages; i++) {
        const struct chat_message *message = &task->messages[i];
        len += span_of(message->content).len;
        reasoning_len =
            str_eq(message->role, "user") ? 0 : reasoning_len + span_of(message->reasoning).len;
        for (size_t j = 0; j < message->n_calls; j++)
            len += strlen(message->calls[j].name) + strlen(message->calls[j].arguments);
    }
    for (size_t i = 0; i < task->n_tools; i++)
        len += span_of(task->tools[i].description).len + span_of(task->tools[i].parameters).len;
    return len + reasoning_len;
}

static int check_bytes(const struct task *task, int context, struct err *err)
{
    size_t len = count_bytes(task);
    if (len <= ALWAYS_COUNTED_BYTES || len <= (size_t)context * MAX_BYTES_PER_TOKEN)
        return 0;
    err_set(err, ERR_CONTEXT_LENGTH,
            "the %s has %zu bytes, far more than the model's context of %d tokens holds" REMEDY
            "shorten it to at most %d tokens",
            subject(task), len, context, context - 1);
    return overflow(err, len / USUAL_BYTES_PER_TOKEN, context);
}

static int add_token_ids(const struct vocabulary *vocabulary, const struct task_input *input,
                         struct tokens *out, struct err *err)
{
    int32_t n_tokens = vocabulary->tokenizer.n_tokens;
    for (size_t i = 0; i < input->n_tokens; i++) {
        if (input->tokens[i] < 0 || input->tokens[i] >= n_tokens)
            return fail_invalid(err, "the prompt holds token %d, but this model's are 0 to %d",
                                input->tokens[i], n_tokens - 1);
        tokens_add(out, input->tokens[i]);
    }
    return 0;
}

/* Puts BOS first, where the model wants one and the text has not spelt it out. */
static int encode_whole(const struct vocabulary *vocabulary, const struct task *task,
                        struct prompt *prompt, struct err *err)
{
    const struct tokenizer *tokenizer = &vocabulary->tokenizer;
    int rc = 0;
    if (task->kind != TASK_RAW)
        rc = chat_prompt_encode(vocabulary, task, prompt, err);
    else if (!str_empty(task->inputs[0].text))
        tokenizer->encode(tokenizer->context, task->inputs[0].text, strlen(task->inputs[0].text),
                          true, &prompt->tokens);
    struct tokens body = prompt->tokens;
    if (tokenizer->bos == NO_TOKEN || (body.count > 0 && body.ids[0] == tokenizer->bos))
        return rc;
    prompt->tokens = (struct tokens){0};
    tokens_add(&prompt->tokens, tokenizer->bos);
    tokens_append(&prompt->tokens, &body);
    tokens_release(&body);
    prompt->n_settled += prompt->n_settled > 0;
    return rc;
}

int prompt_chat_count(const struct vocabulary *vocabulary, const struct task *task, struct err *err)
{
    size_t len = count_bytes(task);
    if (len > MOST_COUNTED_BYTES)
        return fail_as(err, ERR_TOO_LARGE,
                       "the conversation has %zu bytes, and at most %d are counted" REMEDY
                       "shorten it",
                       len, MOST_COUNTED_BYTES);
    struct prompt prompt = {0};
    int count = encode_whole(vocabulary, task, &prompt, err) < 0 ? -1 : (int)prompt.tokens.count;
    prompt_release(&prompt);
    return count;
}

static int encode_task(const struct vocabulary *vocabulary, const struct task *task, int context,
                       struct prompt *prompt, struct err *err)
{
    if (task->kind == TASK_FILL) {
        if (context < FILL_MIN_CONTEXT)
            return fail_as(err, ERR_CONTEXT_LENGTH,
                           "a completion needs a context of at least %d tokens, and the model has "
                           "%d" REMEDY "assign it a larger one",
                           FILL_MIN_CONTEXT, context);
        fill_prompt_build(vocabulary, task, context, prompt);
        return 0;
    }
    if (task->kind == TASK_RAW && !task->inputs[0].text)
        return add_token_ids(vocabulary, &task->inputs[0], &prompt->tokens, err);
    if (check_bytes(task, context, err) < 0)
        return -1;
    return encode_whole(vocabulary, task, prompt, err);
}

static int set_max_tokens(const struct task *task, int context, struct prompt *prompt,
                          struct err *err)
{
    size_t taken = prompt->tokens.count + span_of(prompt->healed).len;
    if (taken >= (size_t)context) {
        err_set(
            err, ERR_CONTEXT_LENGTH,
            "the %s has %zu tokens, but the model's context is %d tokens, the reply included" REMEDY
            "shorten it to at most %d tokens, or assign the model a larger context",
            subject(task), prompt->tokens.count, context, context - 1);
        return overflow(err, taken, context);
    }
    int left = context - (int)taken;
    prompt->max_tokens = task->max_tokens < 0 ? left : MIN(task->max_tokens, left);
    return 0;
}

int prompt_build(const struct vocabulary *vocabulary, const struct task *task, int context,
                 struct prompt *prompt, struct err *err)
{
    *prompt = (struct prompt){0};
    int rc = encode_task(vocabulary, task, context, prompt, err);
    /* A model with no BOS needs something to continue. */
    if (rc == 0 && prompt->tokens.count == 0)
        vocabulary_encode_plain(vocabulary, "\n", 1, &prompt->tokens);
    if (rc == 0 && prompt->tokens.count == 0)
        rc = fail_invalid(err, "the prompt is empty" REMEDY "send some text");
    if (rc == 0)
        rc = set_max_tokens(task, context, prompt, err);
    if (rc < 0)
        prompt_release(prompt);
    return rc;
}

void prompt_release(struct prompt *prompt)
{
    tokens_release(&prompt->tokens);
    free(prompt->healed);
    free(prompt->form.opening);
    *prompt = (struct prompt){0};
}

int prompt_add_reference(const struct vocabulary *vocabulary, const char *reference, int context,
                         struct prompt *prompt)
{
    size_t before = prompt->tokens.count;
    char *text = xasprintf("%s%s", prompt->healed ? prompt->healed : "", reference);
    vocabulary_encode_plain(vocabulary, text, strlen(text), &prompt->tokens);
    free(text);
    prompt->tokens.count = MIN(prompt->tokens.count, (size_t)context);
    prompt->max_tokens = 0;
    return (int)(prompt->tokens.count - before);
}
