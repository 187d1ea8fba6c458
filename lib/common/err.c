#include "lib/common/err.h"

#include <errno.h>

static const char *const code_names[N_ERR_CODES] = {
    [ERR_INTERNAL] = "internal_error",
    [ERR_INVALID_REQUEST] = "invalid_request",
    [ERR_CONTEXT_LENGTH] = "context_length_exceeded",
    [ERR_TOO_LARGE] = "too_large",
    [ERR_UNAUTHORIZED] = "invalid_api_key",
    [ERR_FORBIDDEN] = "forbidden",
    [ERR_NOT_FOUND] = "not_found",
    [ERR_METHOD] = "method_not_allowed",
    [ERR_CONFLICT] = "conflict",
    [ERR_RATE_LIMITED] = "rate_limit_exceeded",
    [ERR_OVERLOADED] = "overloaded",
    [ERR_TIMEOUT] = "timeout",
    [ERR_MODEL_NOT_FOUND] = "model_not_found",
    [ERR_MODEL_NOT_READY] = "model_not_ready",
    [ERR_MODEL_FAILED] = "model_failed",
    [ERR_MODEL_INVALID] = "model_invalid",
    [ERR_WORKER_LOST] = "worker_lost",
    [ERR_OUT_OF_MEMORY] = "out_of_memory",
    [ERR_DISK_FULL] = "disk_full",
    [ERR_NETWORK] = "network_error",
    [ERR_HUB_REFUSED] = "hub_refused",
    [ERR_UPSTREAM] = "upstream_error",
};

void err_set(struct err *err, enum err_code code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = xvasprintf(format, args);
    va_end(args);
    err->code = code;
    err->retry_after_s = err->tokens = err->max_tokens = 0;
    STR_COPY(err->message, message);
    free(message);
}

void err_set_errno(struct err *err, const char *format, ...)
{
    int number = errno;
    va_list args;
    va_start(args, format);
    char *action = xvasprintf(format, args);
    va_end(args);
    bool full = number == ENOSPC || number == EDQUOT;
    err_set(err, full ? ERR_DISK_FULL : ERR_INTERNAL, "%s: %s", action, strerror(number));
    free(action);
    errno = number;
}

void err_prefix(struct err *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *prefix = xvasprintf(format, args);
    va_end(args);
    char *message = xasprintf("%s: %s", prefix, err->message);
    STR_COPY(err->message, message);
    free(message);
    free(prefix);
}

const char *err_code_name(enum err_code code)
{
    return code_names[code];
}

enum err_code err_code_from_name(const char *name)
{
    int index = str_index(code_names, N_ERR_CODES, name);
    return index < 0 ? ERR_INTERNAL : (enum err_code)index;
}
