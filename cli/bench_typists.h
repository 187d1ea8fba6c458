/* Several people typing at once, each on a thread and a connection of their own. */
#pragma once

#include "cli/bench_figures.h"
#include "cli/bench_target.h"

struct bench_round {
    const struct bench_episode *episodes; /* `n_episodes` for each typist */
    size_t n_typists, n_episodes;
    int64_t key_delay_ms;
    int64_t duration_ms; /* after this nobody asks again; 0 is no limit */
};

/* Each typist types their episodes one after another, and waits for every answer. Adds to the
 * samples, and fails if any request does. */
int bench_typists_run(const struct bench_target *target, struct bench_round round,
                      struct bench_samples *samples, struct err *err);
