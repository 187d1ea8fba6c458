#include "cli/bench_figures.h"

#include <math.h>

struct times {
    double mean, p50, p95;
};

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static struct times times_of(const struct bench_samples *samples, bool first, bool later)
{
    double *ms = xcalloc(samples->count, sizeof(*ms)), sum = 0;
    size_t count = 0;
    for (size_t i = 0; i < samples->count; i++) {
        if (samples->items[i].is_first ? first : later) {
            ms[count++] = samples->items[i].ms;
            sum += samples->items[i].ms;
        }
    }
    if (count == 0 && first)
        BUG("every typist makes a first request");
    if (count == 0) {
        free(ms);
        return times_of(samples, true, true);
    }
    qsort(ms, count, sizeof(*ms), by_value);
    struct times times = {
        .mean = sum / (double)count,
        .p50 = (ms[(count - 1) / 2] + ms[count / 2]) / 2,
        .p95 = ms[(count - 1) * 95 / 100],
    };
    free(ms);
    return times;
}

static void set_rounded(struct json *object, const char *key, double value)
{
    json_set_number(object, key, round(value * 10) / 10);
}

void bench_figures_set(struct json *object, const struct bench_samples *samples)
{
    struct times all = times_of(samples, true, true), later = times_of(samples, false, true);
    double n_exact = 0;
    int64_t n_suggestions = 0, n_skipped = 0;
    for (size_t i = 0; i < samples->count; i++) {
        const struct bench_sample *sample = &samples->items[i];
        n_exact += sample->exact;
        n_suggestions += !sample->blank && !sample->overdue;
        n_skipped += sample->skipped;
    }
    json_set_int(object, "requests", (int64_t)samples->count);
    json_set_int(object, "suggestions", n_suggestions);
    json_set_int(object, "skipped", n_skipped);
    set_rounded(object, "mean_ms", all.mean);
    set_rounded(object, "p95_ms", all.p95);
    set_rounded(object, "first_p50_ms", times_of(samples, true, false).p50);
    set_rounded(object, "later_mean_ms", later.mean);
    set_rounded(object, "later_p50_ms", later.p50);
    set_rounded(object, "later_p95_ms", later.p95);
    set_rounded(object, "exact_percent", 100 * n_exact / (double)samples->count);
}

int64_t bench_typists_served(const struct json *runs, int64_t limit_ms)
{
    int64_t served = 0;
    JSON_EACH (run, runs) {
        if (json_number(run, "later_p95_ms", INFINITY) > (double)limit_ms ||
            20 * json_int(run, "skipped", 0) > json_int(run, "requests", 0))
            break;
        served = json_int(run, "typists", 0);
    }
    return served;
}
