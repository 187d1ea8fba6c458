#include "webgui/access/meter.h"

#include <inttypes.h>
#include <math.h>

#define MINUTE_MS 60000
#define DAY_MS INT64_C(86400000)
#define OR_ASK ", or ask the admin for a higher limit"

const struct field limits_fields[] = {
    FIELD_WITHIN(struct limits, requests_per_minute, FIELD_INT, 0, 1e6),
    FIELD_WITHIN(struct limits, max_concurrent, FIELD_INT, 0, 1e4),
    FIELD_WITHIN(struct limits, tokens_per_day, FIELD_INT64, 0, 1e15),
    {0},
};

void limits_to_json(const struct limits *limits, struct json *object)
{
    fields_to_json(limits_fields, limits, object);
    for (const struct field *field = limits_fields; field->key; field++)
        if (json_int(object, field->key, 0) == 0)
            json_set(object, field->key, NULL);
}

int64_t meter_tokens_today(const struct meter *meter, int64_t calendar_ms)
{
    return meter->day == calendar_ms / DAY_MS ? meter->tokens : 0;
}

int meter_check(struct meter *meter, const struct limits *limits, int64_t steady_ms,
                int64_t calendar_ms, struct err *err)
{
    int64_t tokens = meter_tokens_today(meter, calendar_ms);
    if (limits->tokens_per_day && tokens >= limits->tokens_per_day) {
        err_set(err, ERR_RATE_LIMITED,
                "the limit is %" PRId64 " tokens a day, and %" PRId64 " are used" REMEDY
                "wait until midnight UTC" OR_ASK,
                limits->tokens_per_day, tokens);
        err->retry_after_s = (int)((DAY_MS - calendar_ms % DAY_MS + 999) / 1000);
        return -1;
    }
    if (limits->max_concurrent && meter->n_running >= limits->max_concurrent)
        return fail_as(err, ERR_RATE_LIMITED,
                       "the limit is %d requests at once" REMEDY "wait for one to end" OR_ASK,
                       limits->max_concurrent);
    double per_ms = (double)limits->requests_per_minute / MINUTE_MS;
    double left = meter->spent_requests - (double)(steady_ms - meter->spent_at_ms) * per_ms;
    meter->spent_requests = CLAMP(left, 0, limits->requests_per_minute);
    meter->spent_at_ms = steady_ms;
    double excess = meter->spent_requests + 1 - limits->requests_per_minute;
    if (!limits->requests_per_minute || excess <= 1e-9)
        return 0;
    int wait_s = (int)ceil(excess / per_ms / 1000);
    err_set(err, ERR_RATE_LIMITED,
            "the limit is %d requests a minute" REMEDY "try again in %d s" OR_ASK,
            limits->requests_per_minute, wait_s);
    err->retry_after_s = wait_s;
    return -1;
}

void meter_begin(struct meter *meter, const struct limits *limits)
{
    meter->n_running++;
    meter->spent_requests += limits->requests_per_minute > 0;
}

void meter_end(struct meter *meter, int64_t tokens, int64_t calendar_ms)
{
    meter->n_running--;
    meter->tokens = meter_tokens_today(meter, calendar_ms) + tokens;
    meter->day = calendar_ms / DAY_MS;
}
