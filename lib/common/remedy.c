#include "lib/common/remedy.h"

#define SEPARATOR "; "

static size_t cause_len(const struct err *err)
{
    size_t len = strlen(err->message);
    for (const char *at = err->message; (at = strstr(at, SEPARATOR)); at++)
        len = (size_t)(at - err->message);
    return len;
}

const char *remedy_of(const struct err *err)
{
    const char *rest = err->message + cause_len(err);
    return *rest ? rest + strlen(SEPARATOR) : rest;
}

void remedy_copy_cause(const struct err *err, char *cause, size_t size)
{
    str_copy(cause, MIN(size, cause_len(err) + 1), err->message);
}
