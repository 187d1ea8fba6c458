#include "inference/pace.h"

#define MOST_TOKENS_OF_A_BARE_STEP 4
#define FEWEST_TOKENS_TIMED 32
#define FEWEST_BYTES_TIMED MIB
#define USUAL_TOKENS_PER_STEP 32
#define UNTIMED_CHUNK 256
#define CHUNK_MULTIPLE 32
#define USUAL_BYTE_US 0.0005 /* 2 GB/s, into memory that has yet to be mapped */

/* A stall of the machine, or a kernel compiled at its first use, moves an estimate up only a
 * little, and the next honest timing undoes much of that. */
static void learn(double *estimate, double timed)
{
    if (*estimate == 0)
        *estimate = timed;
    else if (timed < *estimate)
        *estimate += (timed - *estimate) / 2;
    else
        *estimate += (MIN(timed, 2 * *estimate) - *estimate) / 4;
}

void pace_time_step(struct pace *pace, int n_tokens, int64_t us)
{
    double took = (double)MAX(us, 1);
    if (n_tokens <= MOST_TOKENS_OF_A_BARE_STEP)
        learn(&pace->step_us, MAX(took - pace->token_us * (n_tokens - 1), took / 2));
    else if (n_tokens >= FEWEST_TOKENS_TIMED)
        learn(&pace->token_us, MAX(took - pace->step_us, took / 4) / n_tokens);
    /* Or one slow swap would prevent the swaps that could correct it. */
    if (pace->byte_us > USUAL_BYTE_US)
        pace->byte_us -= (pace->byte_us - USUAL_BYTE_US) / 4096;
}

void pace_time_swap(struct pace *pace, size_t bytes, int64_t us)
{
    if (bytes >= FEWEST_BYTES_TIMED)
        learn(&pace->byte_us, (double)MAX(us, 1) / (double)bytes);
}

int pace_tokens_per_step(const struct pace *pace)
{
    if (pace->step_us == 0 || pace->token_us == 0)
        return USUAL_TOKENS_PER_STEP;
    return (int)MIN(pace->step_us / pace->token_us, UNTIMED_CHUNK);
}

int pace_tokens_within(const struct pace *pace, int64_t us)
{
    if (pace->token_us == 0)
        return UNTIMED_CHUNK;
    int n_tokens = (int)CLAMP(((double)us - pace->step_us) / pace->token_us, 0, INT32_MAX / 2);
    n_tokens = MAX(n_tokens, 2 * pace_tokens_per_step(pace));
    return MAX(n_tokens / CHUNK_MULTIPLE, 1) * CHUNK_MULTIPLE;
}

double pace_tokens_per_swap(const struct pace *pace, size_t bytes)
{
    double byte_us = pace->byte_us > 0 ? pace->byte_us : USUAL_BYTE_US;
    return pace->token_us > 0 ? (double)bytes * byte_us / pace->token_us : 0;
}
