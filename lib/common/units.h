/* Numbers, sizes and durations, as people type and read them. Failures are ERR_INVALID_REQUEST. */
#pragma once

#include "lib/common/err.h"

/* A whole decimal number within a range. */
int parse_int(const char *text, int64_t min, int64_t max, int64_t *out, struct err *err);
/* "900M", "8G", "1.5 GiB" or plain bytes, in any case. Units are powers of 1,024. */
int parse_size(const char *text, int64_t *bytes, struct err *err);
/* "250ms", "90s", "15m", "12h", "30d" or plain seconds. */
int parse_duration(const char *text, int64_t *ms, struct err *err);

/* Returned by value, so that format_size(n).text can stand among printf's arguments. */
struct short_text {
    char text[32];
};

/* "812 MiB", "1.5 GiB". */
struct short_text format_size(int64_t bytes);
/* "250 ms", "42 s", "3 min 5 s", "2 h 10 min". */
struct short_text format_duration(int64_t ms);
/* RFC 3339 in UTC: "2031-01-31T09:30:00.000Z". */
struct short_text format_time(int64_t ms_since_1970);
