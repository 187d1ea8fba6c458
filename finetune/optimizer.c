#include "finetune/optimizer.h"

#include <math.h>

#define BETA_1 0.9F
#define BETA_2 0.99F
#define EPSILON 1e-8F
#define WEIGHT_DECAY 0.01
#define MAX_NORM 1.0

#define WARM_UP_STEPS 10.0
#define WARM_UP_SHARE 0.1 /* ends the warm-up of a short run sooner */
#define DECAY_SHARE 0.7
#define LAST_RATE 0.03

struct optimizer optimizer_new(size_t count)
{
    return (struct optimizer){xcalloc(count, sizeof(float)), xcalloc(count, sizeof(float)),
                              xcalloc(count, sizeof(float)), count};
}

void optimizer_release(struct optimizer *optimizer)
{
    free(optimizer->gradients);
    free(optimizer->means);
    free(optimizer->squares);
    *optimizer = (struct optimizer){0};
}

double optimizer_step(struct optimizer *optimizer, float *values, struct optimizer_update update)
{
    double sum = 0;
    for (size_t i = 0; i < optimizer->count; i++)
        sum += (double)optimizer->gradients[i] * optimizer->gradients[i];
    double norm = sqrt(sum) * update.gradient_scale;
    if (!isfinite(norm))
        return norm;

    float scale = (float)(update.gradient_scale * MAX_NORM / MAX(norm, MAX_NORM));
    float rate = (float)(update.learning_rate / (1 - pow(BETA_1, update.step)));
    float unbias = (float)(1 / (1 - pow(BETA_2, update.step)));
    float kept = (float)(1 - update.learning_rate * WEIGHT_DECAY);
    float *means = optimizer->means, *squares = optimizer->squares;
    for (size_t i = 0; i < optimizer->count; i++) {
        float gradient = optimizer->gradients[i] * scale;
        means[i] = BETA_1 * means[i] + (1 - BETA_1) * gradient;
        squares[i] = BETA_2 * squares[i] + (1 - BETA_2) * gradient * gradient;
        values[i] = kept * values[i] - rate * means[i] / (sqrtf(squares[i] * unbias) + EPSILON);
    }
    return norm;
}

double optimizer_schedule(int step, double progress)
{
    double rise = MAX(step / WARM_UP_STEPS, progress / WARM_UP_SHARE);
    double fall = LAST_RATE + (1 - progress) / DECAY_SHARE;
    return MIN(MIN(rise, fall), 1);
}
