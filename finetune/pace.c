#include "finetune/pace.h"

#include <math.h>

#define REMEMBERED_STEPS 30

static double budget_ms(const struct run_settings *settings)
{
    return settings->minutes * 60 * 1000;
}

static double tokens_allowed(struct budget budget)
{
    return PACE_MAX_READINGS * (double)budget.reading_tokens;
}

double pace_progress(struct budget budget, const struct run_tally *tally)
{
    const struct run_settings *settings = budget.settings;
    double done = settings->steps ? (double)tally->step / settings->steps
                                  : MAX((double)tally->elapsed_ms / budget_ms(settings),
                                        (double)tally->tokens / tokens_allowed(budget));
    return MIN(done, 1);
}

double pace_step_ms(double mean_ms, int64_t n_steps, int64_t last_ms)
{
    /* The first step also faults the weights in, so it is forgotten as soon as there is another. */
    return mean_ms + ((double)last_ms - mean_ms) / (double)CLAMP(n_steps - 1, 1, REMEMBERED_STEPS);
}

void pace_estimate(struct budget budget, const struct run_tally *tally, double step_ms,
                   struct run_status *status)
{
    const struct run_settings *settings = budget.settings;
    status->progress = pace_progress(budget, tally);
    status->step = (int)tally->step;
    if (settings->steps) {
        status->steps = settings->steps;
        status->eta_ms = llround(MAX(settings->steps - status->step, 0) * step_ms);
        return;
    }
    double left_ms = MAX(budget_ms(settings) - (double)tally->elapsed_ms, 0);
    if (tally->tokens > 0) {
        double share_left = MAX(tokens_allowed(budget) / (double)tally->tokens - 1, 0);
        left_ms = MIN(left_ms, share_left * (double)tally->step * step_ms);
    }
    status->eta_ms = llround(left_ms);
    status->steps = step_ms > 0 ? status->step + (int)ceil(left_ms / step_ms) : 0;
}
