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

#define SEPARATOR "; "
#define MAX_REMEDY_BYTES 512

static void compose(struct err *err, const char *cause, const char *remedy)
{
    char tail[MAX_REMEDY_BYTES] = "";
    if (*remedy) {
        STR_COPY(tail, SEPARATOR);
        str_copy(tail + strlen(SEPARATOR), sizeof tail - strlen(SEPARATOR), remedy);
    }
    char head[sizeof err->message];
    str_copy(head, sizeof head - strlen(tail), cause);
    size_t len = strlen(head);
    memcpy(err->message, head, len);
    memcpy(err->message + len, tail, strlen(tail) + 1);
    err->cause_len = *tail ? len : 0;
}

void err_set(struct err *err, enum err_code code, const char *format, ...)
{
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    /* The format's first part prints the cause alone, which tells where the remedy begins. */
    char *first_part = xstrndup(format, strcspn(format, REMEDY));
    char *cause = xvasprintf(first_part, args);
    char *whole = strstr(format, REMEDY) ? xvasprintf(format, again) : NULL;
    va_end(again);
    va_end(args);
    *err = (struct err){.code = code};
    compose(err, cause, whole ? whole + strlen(cause) + strlen(REMEDY) : "");
    free(whole);
    free(cause);
    free(first_part);
}

void err_advise(struct err *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *remedy = xvasprintf(format, args);
    va_end(args);
    if (!err->cause_len)
        compose(err, err->message, remedy);
    free(remedy);
}

const char *err_remedy(const struct err *err)
{
    return err->cause_len ? err->message + err->cause_len + strlen(SEPARATOR) : "";
}

struct err_cause err_cause(const struct err *err)
{
    struct err_cause cause;
    str_copy(cause.text, err->cause_len ? err->cause_len + 1 : sizeof cause.text, err->message);
    return cause;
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
    char *longer = xasprintf("%s: %s", prefix, err_cause(err).text);
    compose(err, longer, err_remedy(err));
    free(longer);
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
