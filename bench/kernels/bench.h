/* The parts of the kernels' benchmark. Each prints a line for every case. */
#pragma once

#include <stdbool.h>

struct bench_options {
    int n_threads, n_runs;
    bool has_kernels; /* otherwise the engine's own are timed */
};

/* The cases are TOKENS or TOKENS@CACHED. */
void bench_model(const struct bench_options *options, const char *path, char **cases, int n_cases);
/* The cases are TYPE:DEPTHxROWSxCOLUMNS. */
void bench_products(const struct bench_options *options, char **cases, int n_cases);
void bench_limits(const struct bench_options *options);

struct timing {
    double best_ms, median_ms;
};

/* Times n_runs calls. */
struct timing bench_time(const struct bench_options *options, void (*run)(void *), void *context);
