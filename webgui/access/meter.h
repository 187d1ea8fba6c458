/* A key's or a person's limits, and what they have used of them. Pure; time is passed in. */
#pragma once

#include "lib/common/fields.h"

/* Zero is no limit. */
struct limits {
    int requests_per_minute, max_concurrent;
    int64_t tokens_per_day;
};

extern const struct field limits_fields[];
/* Adds each, with null for no limit. */
void limits_to_json(const struct limits *limits, struct json *object);

struct meter {
    int n_running;
    double spent_requests; /* of a minute's worth, at `spent_at_ms`; it drains at the set rate */
    int64_t spent_at_ms;
    int64_t day, tokens; /* a UTC day, counted from 1970, and the tokens spent on it */
};

/* ERR_RATE_LIMITED if one more request is too many. The caller adds whose limit it is. */
int meter_check(struct meter *meter, const struct limits *limits, int64_t steady_ms,
                int64_t calendar_ms, struct err *err);
/* After a meter_check() that passed. */
void meter_begin(struct meter *meter, const struct limits *limits);
void meter_end(struct meter *meter, int64_t tokens, int64_t calendar_ms);
int64_t meter_tokens_today(const struct meter *meter, int64_t calendar_ms);
