/* What `kennel bench` measured, summed up. */
#pragma once

#include "lib/common/json.h"

struct bench_sample {
    double ms;
    bool is_first; /* in its episode, so nothing was cached */
    bool exact;
    bool blank;   /* nothing was suggested */
    bool skipped; /* because the server was too busy */
    bool overdue; /* it came after the time for typing was up */
};

struct bench_samples {
    struct bench_sample *items; /* grows by ARRAY_PUSH */
    size_t count;
};

/* Sets requests, suggestions, skipped, mean_ms, p95_ms, first_p50_ms, later_mean_ms, later_p50_ms,
 * later_p95_ms and exact_percent. There must be a first sample. With no later one, the later_
 * figures are those of all. */
void bench_figures_set(struct json *object, const struct bench_samples *samples);

/* The most "typists" among the runs, which are in rising order, up to which every run's
 * later_p95_ms is within the limit and at most 5% of its requests were skipped; 0 if not even the
 * first is. */
int64_t bench_typists_served(const struct json *runs, int64_t limit_ms);
