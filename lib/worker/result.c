#include "lib/worker/result.h"

#include "lib/common/fields.h"
#include "lib/worker/task.h"

#include <float.h>

/* So that the sum of a task's choices is an int. */
#define MAX_GENERATED (INT32_MAX / TASK_MAX_CHOICES / 2)

static const char *const type_names[N_RESULT_TYPES] = {
    [RESULT_ACCEPTED] = "accepted", [RESULT_TEXT] = "text",           [RESULT_FINISH] = "finish",
    [RESULT_VECTOR] = "vector",     [RESULT_TOKENS] = "tokens",       [RESULT_DONE] = "done",
    [RESULT_ERROR] = "error",       [RESULT_REASONING] = "reasoning", [RESULT_CALL] = "call",
};

static const char *const reason_names[N_FINISH_REASONS] = {
    [FINISH_END] = "end",           [FINISH_STOP] = "stop",         [FINISH_LENGTH] = "length",
    [FINISH_SCOPE] = "scope",       [FINISH_SUFFIX] = "suffix",     [FINISH_LOOP] = "loop",
    [FINISH_CALLS] = "tool_calls",  [FINISH_REPLACED] = "replaced", [FINISH_LATE] = "late",
    [FINISH_EXCLUDED] = "excluded",
};

static const struct field usage_fields[] = {
    FIELD(struct task_usage, prompt_tokens, FIELD_INT),
    FIELD(struct task_usage, cached_tokens, FIELD_INT),
    FIELD(struct task_usage, completion_tokens, FIELD_INT),
    FIELD(struct task_usage, reasoning_tokens, FIELD_INT),
    FIELD(struct task_usage, drafted_tokens, FIELD_INT),
    FIELD(struct task_usage, accepted_draft_tokens, FIELD_INT),
    FIELD(struct task_usage, truncated, FIELD_BOOL),
    FIELD(struct task_usage, prefill_ms, FIELD_DOUBLE),
    FIELD(struct task_usage, decode_ms, FIELD_DOUBLE),
    {0},
};

static const struct field error_fields[] = {
    FIELD(struct err, retry_after_s, FIELD_INT),
    FIELD(struct err, tokens, FIELD_INT),
    FIELD(struct err, max_tokens, FIELD_INT),
    {0},
};

const char *finish_reason_name(enum finish_reason reason)
{
    return reason_names[reason];
}

bool result_is_skip(const struct result *result)
{
    return result->type == RESULT_FINISH && result->reason >= FINISH_REPLACED;
}

bool result_is_last(const struct result *result)
{
    return result->type == RESULT_DONE || result->type == RESULT_ERROR;
}

static void write_call(const struct result *result, struct json *object)
{
    json_set_int(object, "call", result->call);
    if (result->name)
        json_set_str(object, "name", result->name);
    if (result->call_id)
        json_set_str(object, "call_id", result->call_id);
}

struct json *result_to_json(const struct result *result)
{
    struct json *object = json_new_object();
    json_set_str(object, "type", type_names[result->type]);
    json_set_int(object, "index", result->index);
    if (result->text)
        json_set_str(object, "text", result->text);
    if (result->n_generated)
        json_set_int(object, "generated", result->n_generated);
    if (result->logprobs)
        json_set(object, "logprobs", json_copy(result->logprobs));
    if (result->tokens)
        json_set(object, "tokens", json_copy(result->tokens));
    if (result->type == RESULT_FINISH)
        json_set_str(object, "reason", reason_names[result->reason]);
    if (result->type == RESULT_ACCEPTED || result->type == RESULT_DONE)
        fields_to_json(usage_fields, &result->usage, json_set_object(object, "usage"));
    if (result->type == RESULT_VECTOR) {
        struct json *vector = json_set_array(object, "vector");
        for (size_t i = 0; i < result->n_dimensions; i++)
            json_push(vector, json_new_number(result->vector[i]));
    }
    if (result->type == RESULT_ERROR) {
        json_set_str(object, "code", err_code_name(result->error->code));
        json_set_str(object, "message", result->error->message);
        fields_to_json(error_fields, result->error, object);
    }
    if (result->type == RESULT_CALL)
        write_call(result, object);
    return object;
}

static float *read_vector(const struct json *numbers, size_t *count)
{
    float *vector = NULL;
    JSON_EACH (number, numbers)
        *ARRAY_PUSH(vector, *count) = (float)CLAMP(json_as_number(number, 0), -FLT_MAX, FLT_MAX);
    return vector;
}

int result_from_json(const struct json *json, result_fn *receive, void *context, struct err *err)
{
    int type = str_index(type_names, N_RESULT_TYPES, json_str(json, "type", NULL));
    int reason = str_index(reason_names, N_FINISH_REASONS, json_str(json, "reason", "end"));
    if (type < 0 || reason < 0)
        return fail_invalid(err, "a result has an unknown type or finish reason");
    bool has_text = type == RESULT_TEXT || type == RESULT_REASONING || type == RESULT_CALL;
    struct result result = {
        .type = (enum result_type)type,
        .reason = (enum finish_reason)reason,
        .text = json_str(json, "text", has_text ? "" : NULL),
        .name = json_str(json, "name", NULL),
        .call_id = json_str(json, "call_id", NULL),
    };
    if (json_read_int(json, "index", 0, TASK_MAX_INPUTS - 1, &result.index, err) < 0 ||
        json_read_int(json, "call", 0, TASK_MAX_CALLS - 1, &result.call, err) < 0 ||
        json_read_int(json, "generated", 0, MAX_GENERATED, &result.n_generated, err) < 0 ||
        json_read_typed(json, "logprobs", JSON_ARRAY, &result.logprobs, err) < 0 ||
        (type != RESULT_ERROR &&
         json_read_typed(json, "tokens", JSON_ARRAY, &result.tokens, err) < 0) ||
        fields_from_json(usage_fields, &result.usage, json_get(json, "usage"), err) < 0)
        return -1;

    struct err error;
    if (type == RESULT_ERROR) {
        err_set(&error, err_code_from_name(json_str(json, "code", "")), "%s",
                json_str(json, "message", "the worker gave no reason"));
        if (fields_from_json(error_fields, &error, json, err) < 0)
            return -1;
        result.error = &error;
    }
    float *vector = read_vector(json_get(json, "vector"), &result.n_dimensions);
    result.vector = vector;
    receive(context, &result);
    free(vector);
    return 0;
}
