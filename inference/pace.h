/* What the device's work costs, learnt from the time that it takes. {0} knows nothing yet. */
#pragma once

#include "lib/common/base.h"

struct pace {
    double step_us;  /* of a step with one token */
    double token_us; /* of each further token */
    double byte_us;  /* of moving a cache to or from host memory */
};

void pace_time_step(struct pace *pace, int n_tokens, int64_t us);
void pace_time_swap(struct pace *pace, size_t bytes, int64_t us);

/* How many further tokens take as long as one more step does. */
int pace_tokens_per_step(const struct pace *pace);
/* How many tokens a step reads in that time; never so few that most of it is overhead. */
int pace_tokens_within(const struct pace *pace, int64_t us);
/* How many tokens could be read while so many bytes are swapped; 0 until that is known. */
double pace_tokens_per_swap(const struct pace *pace, size_t bytes);
