/* Several people typing at once, each on a thread and a connection of their own. */
#pragma once

#include "cli/bench_figures.h"
#include "cli/bench_target.h"

/* Each of `count` typists types one of the episodes, taking `key_delay_ms` a key and waiting for
 * every answer. Adds to the samples, and fails if any request does. */
int bench_typists_run(const struct bench_target *target, const struct bench_episode *episodes,
                      size_t count, int64_t key_delay_ms, struct bench_samples *samples,
                      struct err *err);
