#include "lib/common/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

#define SECOND INT64_C(1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

struct unit {
    const char *name;
    int64_t scale;
};

int parse_int(const char *text, int64_t min, int64_t max, int64_t *out, struct err *err)
{
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || errno || number < min || number > max)
        return fail_invalid(err, "\"%s\" is not a whole number from %" PRId64 " to %" PRId64, text,
                            min, max);
    *out = number;
    return 0;
}

static bool parse_scaled(const char *text, const struct unit *units, size_t n_units, int64_t *out)
{
    if (!isdigit((unsigned char)text[0]))
        return false;
    char *end;
    double number = strtod(text, &end);
    if ((size_t)(end - text) != strspn(text, "0123456789."))
        return false;
    end += strspn(end, " ");
    for (size_t i = 0; i < n_units; i++) {
        double scaled = number * (double)units[i].scale;
        if (strcasecmp(end, units[i].name) == 0 && scaled < 0x1p53) {
            *out = (int64_t)scaled;
            return true;
        }
    }
    return false;
}

int parse_size(const char *text, int64_t *bytes, struct err *err)
{
    static const struct unit units[] = {
        {"", 1},           {"B", 1},          {"K", KIB},         {"KB", KIB},  {"KiB", KIB},
        {"Ki", KIB},       {"M", MIB},        {"MB", MIB},        {"MiB", MIB}, {"Mi", MIB},
        {"G", GIB},        {"GB", GIB},       {"GiB", GIB},       {"Gi", GIB},  {"T", KIB * GIB},
        {"Ti", KIB * GIB}, {"TB", KIB * GIB}, {"TiB", KIB * GIB},
    };
    if (!parse_scaled(text, units, ARRAY_LEN(units), bytes))
        return fail_invalid(err, "\"%s\" is not a size" REMEDY "write it like 900M or 8G", text);
    return 0;
}

int parse_duration(const char *text, int64_t *ms, struct err *err)
{
    static const struct unit units[] = {
        {"", SECOND},    {"ms", 1},   {"s", SECOND}, {"m", MINUTE},
        {"min", MINUTE}, {"h", HOUR}, {"d", DAY},
    };
    if (!parse_scaled(text, units, ARRAY_LEN(units), ms))
        return fail_invalid(err, "\"%s\" is not a duration" REMEDY "write it like 90s, 15m or 30d",
                            text);
    return 0;
}

PRINTF_LIKE(1, 2) static struct short_text short_printf(const char *format, ...)
{
    struct short_text out;
    va_list args;
    va_start(args, format);
    vsnprintf(out.text, sizeof out.text, format, args);
    va_end(args);
    return out;
}

struct short_text format_size(int64_t bytes)
{
    double size = (double)bytes;
    if (bytes < KIB)
        return short_printf("%" PRId64 " B", bytes);
    if (bytes < MIB)
        return short_printf("%.0f KiB", size / KIB);
    if (bytes < GIB)
        return short_printf("%.*f MiB", bytes < 10 * MIB, size / MIB);
    return short_printf("%.1f GiB", size / GIB);
}

struct short_text format_duration(int64_t ms)
{
    if (ms < SECOND)
        return short_printf("%" PRId64 " ms", ms);
    if (ms < MINUTE)
        return short_printf("%" PRId64 " s", ms / SECOND);
    if (ms < HOUR)
        return short_printf("%" PRId64 " min %" PRId64 " s", ms / MINUTE, ms % MINUTE / SECOND);
    if (ms < DAY)
        return short_printf("%" PRId64 " h %" PRId64 " min", ms / HOUR, ms % HOUR / MINUTE);
    return short_printf("%" PRId64 " d %" PRId64 " h", ms / DAY, ms % DAY / HOUR);
}

struct short_text format_time(int64_t ms_since_1970)
{
    time_t seconds = ms_since_1970 / SECOND;
    struct tm parts = {0};
    char date[24] = "";
    if (gmtime_r(&seconds, &parts))
        strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", &parts);
    return short_printf("%s.%03dZ", date, (int)(ms_since_1970 % SECOND));
}
