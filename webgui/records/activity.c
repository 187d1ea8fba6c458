#include "webgui/records/activity.h"

#include "lib/common/clock.h"
#include "webgui/records/events.h"

#include <math.h>

#define N_MINUTES 60
#define MINUTE_MS 60000
/* Each step is a tenth longer than the last, from 0.1 ms to some minutes. */
#define N_STEPS 160
#define FIRST_STEP_MS 0.1
#define STEP_RATIO 1.1

static const char *const kinds[] = {"completion", "chat", "embedding"};

static struct minute {
    int64_t number; /* since 1970 */
    int n_requests[ARRAY_LEN(kinds)], n_failed, n_answered;
    int latencies[N_STEPS];
} minutes[N_MINUTES];

static struct minute *minute_at(int64_t number)
{
    struct minute *minute = &minutes[(uint64_t)number % N_MINUTES];
    if (minute->number != number)
        *minute = (struct minute){.number = number};
    return minute;
}

void activity_add(const struct usage_record *record)
{
    struct minute *minute = minute_at(wall_ms() / MINUTE_MS);
    int kind = str_index(kinds, ARRAY_LEN(kinds), record->kind);
    minute->n_requests[MAX(kind, 0)]++;
    minute->n_failed += record->outcome == USAGE_FAILED || record->outcome == USAGE_REFUSED;
    if (record->outcome == USAGE_ANSWERED) {
        double step = log(fmax(record->first_token_ms / FIRST_STEP_MS, 1)) / log(STEP_RATIO);
        minute->latencies[lround(fmin(step, N_STEPS - 1))]++;
        minute->n_answered++;
    }
    status_changed();
}

static double percentile_ms(const struct minute *minute, double share)
{
    for (int step = 0, seen = 0; step < N_STEPS; step++) {
        seen += minute->latencies[step];
        if (seen > 0 && seen >= share * minute->n_answered)
            return round(10 * FIRST_STEP_MS * pow(STEP_RATIO, step)) / 10;
    }
    return NAN;
}

struct json *activity_json(void)
{
    struct json *points = json_new_array();
    int64_t now = wall_ms() / MINUTE_MS;
    for (int64_t number = now - N_MINUTES + 1; number <= now; number++) {
        const struct minute *minute = minute_at(number);
        struct json *point = json_push_object(points);
        json_set_int(point, "time_ms", number * MINUTE_MS);
        for (size_t kind = 0; kind < ARRAY_LEN(kinds); kind++)
            json_set_int(point, kinds[kind], minute->n_requests[kind]);
        json_set_int(point, "failed", minute->n_failed);
        json_set_number(point, "p50_ms", percentile_ms(minute, 0.5));
        json_set_number(point, "p95_ms", percentile_ms(minute, 0.95));
    }
    return points;
}
