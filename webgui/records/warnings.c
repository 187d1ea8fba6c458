#include "webgui/records/warnings.h"

#include "lib/common/clock.h"
#include "webgui/records/events.h"

#define WARNING_LIFE_MS (INT64_C(3600) * 1000)

struct warning {
    const char *kind;
    char *message;
    int64_t count, time_ms;
};

static struct warning *warnings;
static size_t n_warnings;

static bool is_current(const struct warning *warning)
{
    return wall_ms() - warning->time_ms < WARNING_LIFE_MS;
}

static struct warning *warning_of(const char *kind)
{
    for (size_t i = 0; i < n_warnings; i++)
        if (str_eq(warnings[i].kind, kind))
            return &warnings[i];
    struct warning *warning = ARRAY_PUSH(warnings, n_warnings);
    warning->kind = kind;
    return warning;
}

void warning_raise(const char *kind, const char *format, ...)
{
    struct warning *warning = warning_of(kind);
    free(warning->message);
    va_list args;
    va_start(args, format);
    warning->message = xvasprintf(format, args);
    va_end(args);
    if (!is_current(warning)) {
        warning->count = 0;
        event_add(EVENT_WARNING, kind, NULL, NULL, "%s", warning->message);
    }
    warning->count++;
    warning->time_ms = wall_ms();
}

struct json *warnings_json(void)
{
    struct json *list = json_new_array();
    for (size_t i = 0; i < n_warnings; i++) {
        if (!is_current(&warnings[i]))
            continue;
        struct json *item = json_push_object(list);
        json_set_str(item, "kind", warnings[i].kind);
        json_set_str(item, "message", warnings[i].message);
        json_set_int(item, "count", warnings[i].count);
        json_set_int(item, "time_ms", warnings[i].time_ms);
    }
    return list;
}
