/* What `kennel bench` measured, summed up. */
#pragma once

#include "lib/common/json.h"

struct bench_sample {
    double ms;
    bool is_first; /* in its episode, so nothing was cached */
    bool exact;
};

struct bench_samples {
    struct bench_sample *items; /* grows by ARRAY_PUSH */
    size_t count;
};

/* Sets requests, mean_ms, p95_ms, first_p50_ms, later_mean_ms, later_p50_ms, later_p95_ms and
 * exact_percent. There must be a first sample and a later one. */
void bench_figures_set(struct json *object, const struct bench_samples *samples);

/* The most "typists" among the runs, which are in rising order, up to which every run's
 * later_p95_ms is within the limit; 0 if not even the first is. */
int64_t bench_typists_served(const struct json *runs, int64_t limit_ms);
