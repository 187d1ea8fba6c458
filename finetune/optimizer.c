#include "finetune/optimizer.h"

#include "finetune/base.h"

#include <math.h>

#define BETA_1 0.9F
#define BETA_2 0.99F
#define EPSILON 1e-8F
#define WEIGHT_DECAY 0.01F
#define MAX_NORM 1.0

#define WARM_UP_STEPS 10.0
#define WARM_UP_SHARE 0.1 /* ends the warm-up of a short run sooner */
#define DECAY_SHARE 0.7
#define LAST_RATE 0.03

#define N_ADAMW_SETTINGS 7
#define GRAPH_NODES 16
#define N_TENSORS 64 /* which leaves room for the two graphs */

static struct ggml_cgraph *graph_of(struct ggml_context *tensors, struct ggml_tensor *result)
{
    struct ggml_cgraph *graph = ggml_new_graph_custom(tensors, GRAPH_NODES, false);
    ggml_build_forward_expand(graph, result);
    return graph;
}

static void build_graphs(struct optimizer *o, int64_t count)
{
    struct ggml_context *tensors = o->tensors;
    struct ggml_tensor **arrays[] = {&o->values, &o->gradients, &o->means, &o->squares};
    for (size_t i = 0; i < ARRAY_LEN(arrays); i++)
        *arrays[i] = ggml_new_tensor_1d(tensors, GGML_TYPE_F32, count);
    o->factor = ggml_new_tensor_1d(tensors, GGML_TYPE_F32, 1);
    o->settings = ggml_new_tensor_1d(tensors, GGML_TYPE_F32, N_ADAMW_SETTINGS);
    struct ggml_tensor *scratch = ggml_sqr(tensors, o->gradients);
    o->sum_of_squares = ggml_sum(tensors, scratch);
    o->measure = graph_of(tensors, o->sum_of_squares);

    /* The op insists on this flag, which would make a pass's graph treat the values as a node. */
    ggml_set_param(o->values);
    struct ggml_tensor *scaled = ggml_mul_inplace(tensors, o->gradients, o->factor);
    struct ggml_tensor *step =
        ggml_opt_step_adamw(tensors, o->values, scaled, o->means, o->squares, o->settings);
    o->values->flags &= ~GGML_TENSOR_FLAG_PARAM;
    o->update = graph_of(tensors, step);
}

int optimizer_init(struct optimizer *optimizer, const float *values, size_t count,
                   ggml_backend_t gpu, struct err *err)
{
    *optimizer = (struct optimizer){.tensors = base_new_context(N_TENSORS)};
    optimizer->cpu = gpu ? NULL : ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, NULL);
    optimizer->backend = gpu ? gpu : optimizer->cpu;
    if (optimizer->cpu)
        base_set_threads(optimizer->cpu, 1);
    build_graphs(optimizer, (int64_t)count);
    optimizer->buffer = base_allocate(optimizer->tensors, gpu, "the adapter", err);
    if (!optimizer->buffer)
        return -1;
    ggml_backend_buffer_clear(optimizer->buffer, 0);
    ggml_backend_tensor_set(optimizer->values, values, 0, ggml_nbytes(optimizer->values));
    return 0;
}

void optimizer_release(struct optimizer *optimizer)
{
    ggml_backend_buffer_free(optimizer->buffer);
    ggml_backend_free(optimizer->cpu);
    ggml_free(optimizer->tensors);
    *optimizer = (struct optimizer){0};
}

void optimizer_zero_gradients(struct optimizer *optimizer)
{
    ggml_backend_tensor_memset(optimizer->gradients, 0, 0, ggml_nbytes(optimizer->gradients));
}

double optimizer_step(struct optimizer *optimizer, struct optimizer_update update)
{
    float sum = NAN;
    if (ggml_backend_graph_compute(optimizer->backend, optimizer->measure) == GGML_STATUS_SUCCESS)
        ggml_backend_tensor_get(optimizer->sum_of_squares, &sum, 0, sizeof sum);
    double norm = sqrt((double)sum) * update.gradient_scale;
    if (!isfinite(norm))
        return norm;

    float factor = (float)(update.gradient_scale * MAX_NORM / MAX(norm, MAX_NORM));
    const float settings[N_ADAMW_SETTINGS] = {(float)update.learning_rate,
                                              BETA_1,
                                              BETA_2,
                                              EPSILON,
                                              WEIGHT_DECAY,
                                              (float)(1 / (1 - pow(BETA_1, update.step))),
                                              (float)(1 / (1 - pow(BETA_2, update.step)))};
    ggml_backend_tensor_set(optimizer->factor, &factor, 0, sizeof factor);
    ggml_backend_tensor_set(optimizer->settings, settings, 0, sizeof settings);
    enum ggml_status status = ggml_backend_graph_compute(optimizer->backend, optimizer->update);
    return status == GGML_STATUS_SUCCESS ? norm : NAN;
}

double optimizer_schedule(int step, double progress)
{
    double rise = MAX(step / WARM_UP_STEPS, progress / WARM_UP_SHARE);
    double fall = LAST_RATE + (1 - progress) / DECAY_SHARE;
    return MIN(MIN(rise, fall), 1);
}
