#include "webgui/dialects/body.h"

#include <limits.h>

#include "lib/common/units.h"
#include "lib/prompt/text.h"

#define MAX_BIAS 100
/* Printing and parsing a task holds up all others on their way to the worker. A token id costs as
 * much as so many bytes of text. */
#define MAX_TASK_BYTES ((size_t)8 * MIB)
#define MAX_BATCH_BYTES ((size_t)2 * MIB)
#define ID_BYTES 16
#define MANY_IDS ((size_t)32768)
#define USUAL_TOKEN_BYTES 4
/* More of a file than any context holds. The rest would only be copied about, and then cut. */
#define MAX_FILL_BYTES ((size_t)2 * MIB)

struct task *task_list_add(struct task_list *list, enum task_kind kind)
{
    struct task *task = ARRAY_PUSH(list->tasks, list->n_tasks);
    *task = task_new(kind);
    if (kind == TASK_CHAT)
        task->sampling.unset = SAMPLING_ALL;
    else
        task->sampling.temperature = 0;
    return task;
}

struct task *task_list_add_fill(struct task_list *list, const char *prefix, const char *suffix)
{
    struct task *task = task_list_add(list, TASK_FILL);
    struct span before = span_of(prefix), after = span_of(suffix);
    size_t start = before.len - MIN(before.len, MAX_FILL_BYTES);
    task->fill.prefix = xstrdup(prefix + span_char_start(before, start));
    task->fill.suffix = xstrndup(suffix, span_char_start(after, MIN(after.len, MAX_FILL_BYTES)));
    task->max_tokens = FILL_DEFAULT_MAX_TOKENS;
    return task;
}

static size_t length(const char *text)
{
    return span_of(text).len;
}

static size_t input_bytes(const struct task_input *input)
{
    return length(input->text) + ID_BYTES * input->n_tokens;
}

void task_list_split_batch(struct task_list *list)
{
    struct task whole = list->tasks[--list->n_tasks], *part = NULL;
    for (size_t i = 0, bytes = 0; i < whole.n_inputs; i++) {
        bytes += input_bytes(&whole.inputs[i]);
        if (!part || bytes > MAX_BATCH_BYTES) {
            part = task_list_add(list, TASK_EMBED);
            part->truncate = whole.truncate;
            bytes = input_bytes(&whole.inputs[i]);
        }
        *ARRAY_PUSH(part->inputs, part->n_inputs) = whole.inputs[i];
    }
    whole.n_inputs = 0;
    task_release(&whole);
}

static size_t task_bytes(const struct task *task)
{
    size_t bytes = length(task->fill.path) + length(task->fill.language);
    for (size_t i = 0; i < task->n_inputs; i++)
        bytes += input_bytes(&task->inputs[i]);
    for (size_t i = 0; i < task->fill.n_snippets; i++)
        bytes += length(task->fill.snippets[i].path) + length(task->fill.snippets[i].text);
    for (size_t i = 0; i < task->n_messages; i++) {
        const struct chat_message *message = &task->messages[i];
        bytes +=
            length(message->content) + length(message->reasoning) + length(message->tool_call_id);
        for (size_t j = 0; j < message->n_calls; j++)
            bytes += ID_BYTES + length(message->calls[j].id) + length(message->calls[j].name) +
                     length(message->calls[j].arguments);
    }
    return bytes;
}

int task_list_check_size(const struct task_list *list, int context, struct err *err)
{
    for (const struct task *task = list->tasks; task < list->tasks + list->n_tasks; task++) {
        size_t bytes = task_bytes(task), n_ids = task->n_inputs ? task->inputs[0].n_tokens : 0;
        if (task->kind == TASK_RAW && context > 0 && n_ids > MAX((size_t)context, MANY_IDS)) {
            err_set(err, ERR_CONTEXT_LENGTH,
                    "the prompt has %zu tokens, but the model's context is %d" REMEDY "shorten it",
                    n_ids, context);
            err->tokens = (int)n_ids, err->max_tokens = context;
            return -1;
        }
        if (bytes <= MAX_TASK_BYTES)
            continue;
        bool is_prompt = task->kind != TASK_FILL && task->kind != TASK_TOKENIZE;
        err_set(
            err, is_prompt ? ERR_CONTEXT_LENGTH : ERR_TOO_LARGE,
            "the request has %s of text, with a token id as %d bytes, and the limit is %s" REMEDY
            "send less",
            format_size((int64_t)bytes).text, ID_BYTES, format_size(MAX_TASK_BYTES).text);
        err->tokens = (int)(n_ids ? n_ids : bytes / USUAL_TOKEN_BYTES);
        err->max_tokens = context;
        return -1;
    }
    return 0;
}

void task_list_release(struct task_list *list)
{
    for (size_t i = 0; i < list->n_tasks; i++)
        task_release(&list->tasks[i]);
    free(list->tasks);
    *list = (struct task_list){0};
}

static int add_stop(const struct json *stop, const char *key, struct task *task, struct err *err)
{
    const char *text = json_as_str(stop, NULL);
    if (!text)
        return fail_invalid(err, "\"%s\" must be a string or a list of strings", key);
    if (task->n_stops == TASK_MAX_STOPS || strlen(text) > TASK_MAX_STOP_BYTES)
        return fail_invalid(err, "\"%s\" may have at most %d strings of at most %d bytes", key,
                            TASK_MAX_STOPS, TASK_MAX_STOP_BYTES);
    if (*text)
        task_add_stop(task, text);
    return 0;
}

static int read_stops(const struct json *fields, const char *key, struct task *task,
                      struct err *err)
{
    const struct json *stops = json_get(fields, key);
    if (json_type(stops) != JSON_ARRAY)
        return stops ? add_stop(stops, key, task, err) : 0;
    JSON_EACH (stop, stops) {
        if (add_stop(stop, key, task, err) < 0)
            return -1;
    }
    return 0;
}

/* OpenAI writes {"ID": BIAS}. llama.cpp writes [[ID, BIAS]], where false bans the token. */
static bool parse_bias(const struct json *item, bool is_member, struct token_bias *out)
{
    struct err ignored;
    int64_t token = is_member ? -1 : json_as_int(json_first(item), -1);
    if (is_member && parse_int(json_key(item), 0, INT32_MAX, &token, &ignored) < 0)
        return false;
    if (token < 0 || token > INT32_MAX)
        return false;
    const struct json *bias = is_member ? item : json_next(json_first(item));
    out->token = (int32_t)token;
    out->bias = json_as_bool(bias, true) ? json_as_number(bias, MAX_BIAS + 1) : -MAX_BIAS;
    return out->bias >= -MAX_BIAS && out->bias <= MAX_BIAS;
}

static int read_biases(const struct json *biases, struct sampling *sampling, struct err *err)
{
    bool is_object = json_type(biases) == JSON_OBJECT;
    bool valid = (!biases || is_object || json_type(biases) == JSON_ARRAY) &&
                 json_count(biases) <= TASK_MAX_BIASES;
    JSON_EACH (item, biases) {
        valid =
            valid && parse_bias(item, is_object, ARRAY_PUSH(sampling->biases, sampling->n_biases));
    }
    if (!valid)
        return fail_invalid(err,
                            "\"logit_bias\" must map at most %d token ids to numbers from %d to %d",
                            TASK_MAX_BIASES, -MAX_BIAS, MAX_BIAS);
    return 0;
}

/* Of two names, the later here wins. -1 means no limit, and Ollama's -2 the whole context. */
static int read_token_limit(const struct json *fields, struct task *task, struct err *err)
{
    static const char *const names[] = {"max_new_tokens",    "num_predict",
                                        "n_predict",         "max_tokens",
                                        "max_output_tokens", "max_completion_tokens"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        int lowest = str_eq(names[i], "num_predict")         ? -2
                     : str_eq(names[i], "max_output_tokens") ? 0
                                                             : -1;
        if (json_read_int(fields, names[i], lowest, INT_MAX, &task->max_tokens, err) < 0)
            return -1;
    }
    task->max_tokens = MAX(task->max_tokens, -1);
    return 0;
}

/* Clients draw seeds from the whole 64-bit range, which JSON numbers hold only roughly. */
static int read_seed(const struct json *fields, const char *key, int64_t *seed, struct err *err)
{
    double number = json_number(fields, key, 0);
    if (number > JSON_INT_MAX / 2.0 || number < -JSON_INT_MAX / 2.0) {
        memcpy(seed, &number, sizeof(*seed));
        *seed = (int64_t)((uint64_t)*seed % INT32_MAX);
        return 0;
    }
    return json_read_int64(fields, key, -JSON_INT_MAX, JSON_INT_MAX, seed, err);
}

int body_read_sampling(const struct json *fields, struct task *task, struct err *err)
{
    struct sampling *sampling = &task->sampling;
    const struct {
        const char *key;
        enum sampling_setting setting;
        double min, max, *value;
    } numbers[] = {
        {"temperature", SAMPLING_TEMPERATURE, 0, 2, &sampling->temperature},
        {"top_p", SAMPLING_TOP_P, 0, 1, &sampling->top_p},
        {"min_p", SAMPLING_MIN_P, 0, 1, &sampling->min_p},
        {"repetition_penalty", SAMPLING_REPEAT_PENALTY, 0, 10, &sampling->repeat_penalty},
        {"repeat_penalty", SAMPLING_REPEAT_PENALTY, 0, 10, &sampling->repeat_penalty},
        {"presence_penalty", SAMPLING_PRESENCE_PENALTY, -2, 2, &sampling->presence_penalty},
        {"frequency_penalty", SAMPLING_FREQUENCY_PENALTY, -2, 2, &sampling->frequency_penalty},
    };
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        if (json_read_number(fields, numbers[i].key, numbers[i].min, numbers[i].max,
                             numbers[i].value, err) < 0)
            return -1;
        if (json_get(fields, numbers[i].key))
            sampling->unset &= ~(int)numbers[i].setting;
    }
    if (json_get(fields, "top_k"))
        sampling->unset &= ~SAMPLING_TOP_K;
    if (json_read_int(fields, "top_k", -1, INT_MAX, &sampling->top_k, err) < 0 ||
        read_seed(fields, "random_seed", &sampling->seed, err) < 0 ||
        read_seed(fields, "seed", &sampling->seed, err) < 0 ||
        read_biases(json_get(fields, "logit_bias"), sampling, err) < 0 ||
        read_stops(fields, "stop", task, err) < 0 ||
        read_stops(fields, "stop_sequences", task, err) < 0 ||
        json_read_bool(fields, "ignore_eos", &task->ignore_eos, err) < 0)
        return -1;
    /* Each of these is some client's way to say "off". */
    sampling->top_k = MAX(sampling->top_k, 0);
    if (sampling->repeat_penalty == 0)
        sampling->repeat_penalty = 1;
    return read_token_limit(fields, task, err);
}

int body_read_settings(const struct json *body, struct task *task, struct err *err)
{
    if (body_read_sampling(body, task, err) < 0 ||
        json_read_bool(body, "stream", &task->stream, err) < 0)
        return -1;
    return json_read_bool(body, "exact", &task->exact, err);
}

static bool add_input(const struct json *value, struct task *task)
{
    if (json_type(value) == JSON_STRING) {
        task_add_text(task, json_as_str(value, ""));
        return true;
    }
    if (json_type(value) != JSON_ARRAY)
        return false;
    struct task_input *input = ARRAY_PUSH(task->inputs, task->n_inputs);
    JSON_EACH (token, value) {
        int64_t id = json_as_int(token, -1);
        if (id < 0 || id > INT32_MAX)
            return false;
        *ARRAY_PUSH(input->tokens, input->n_tokens) = (int32_t)id;
    }
    return input->n_tokens > 0;
}

int body_read_inputs(const struct json *body, const char *key, struct task *task, struct err *err)
{
    const struct json *value = json_get(body, key);
    bool is_batch = json_type(value) == JSON_ARRAY && json_first(value) &&
                    json_type(json_first(value)) != JSON_NUMBER;
    if (is_batch && json_count(value) > TASK_MAX_INPUTS)
        return fail_invalid(err, "\"%s\" has %zu entries" REMEDY "send at most %d at a time", key,
                            json_count(value), TASK_MAX_INPUTS);
    bool valid = is_batch || add_input(value, task);
    JSON_EACH (item, is_batch ? value : NULL)
        valid = valid && add_input(item, task);
    if (!valid)
        return fail_invalid(
            err, "\"%s\" must be a string, a list of token ids, or a non-empty list of either",
            key);
    return 0;
}

int body_check_format(const struct task *task, const char *key, struct err *err)
{
    if (task->kind == TASK_FILL && task->response_format != RESPONSE_TEXT)
        return fail_invalid(err, "\"%s\" cannot be combined with a suffix", key);
    return 0;
}
