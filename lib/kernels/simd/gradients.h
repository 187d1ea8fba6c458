/* Softmax, and the gradients of ops along a row. `d` is the gradient by the op's result. */
#pragma once

#include "lib/kernels/simd/rows.h"

INLINE float row_dot(const float *a, const float *b, int64_t n)
{
    vfloat sum = splat(0);
    for (int64_t i = 0; i < n; i += LANES)
        sum = multiply_add(load_up_to(a + i, n - i), load_up_to(b + i, n - i), sum);
    return sum_lanes(sum);
}

/* Lanes past the row's end are -INFINITY. */
INLINE vfloat load_scores(const float *scores, int64_t n)
{
    vfloat x = load_up_to(scores, n);
    for (int64_t lane = n; lane < LANES; lane++)
        x[lane] = -INFINITY;
    return x;
}

KERNEL void row_soft_max(float *out, const float *in, const float *mask, float scale, int64_t n)
{
    vfloat peaks = splat(-INFINITY), total = splat(0);
    for (int64_t i = 0; i < n; i += LANES) {
        vfloat x = load_up_to(in + i, n - i) * scale;
        store_up_to(out + i, mask ? x + load_up_to(mask + i, n - i) : x, n - i);
        peaks = larger(peaks, load_scores(out + i, n - i));
    }
    float peak = -INFINITY;
    UNROLLED (lane, LANES)
        peak = MAX(peak, peaks[lane]);
    for (int64_t i = 0; i < n; i += LANES) {
        vfloat weight = exponential(load_scores(out + i, n - i) - peak);
        store_up_to(out + i, weight, n - i);
        total += weight;
    }
    row_scale(out, out, 1 / sum_lanes(total), n);
}

KERNEL void row_soft_max_back(float *out, const float *d, const float *result, float scale,
                              int64_t n)
{
    float mean = row_dot(d, result, n);
    for (int64_t i = 0; i < n; i += LANES) {
        vfloat share = load_up_to(result + i, n - i) * scale;
        store_up_to(out + i, (load_up_to(d + i, n - i) - mean) * share, n - i);
    }
}

KERNEL void row_rms_norm_back(float *out, const float *d, const float *in, float epsilon, int64_t n)
{
    float mean_square = row_dot(in, in, n) / (float)n + epsilon;
    float along = row_dot(d, in, n) / (float)n / mean_square, scale = 1 / sqrtf(mean_square);
    for (int64_t i = 0; i < n; i += LANES) {
        vfloat across = load_up_to(d + i, n - i) - load_up_to(in + i, n - i) * along;
        store_up_to(out + i, across * scale, n - i);
    }
}

KERNEL void row_silu_back(float *out, const float *d, const float *in, UNUSED float parameter,
                          int64_t n)
{
    for (int64_t i = 0; i < n; i += LANES) {
        vfloat x = load_up_to(in + i, n - i), logistic = gate(splat(1), x);
        store_up_to(out + i, load_up_to(d + i, n - i) * logistic * (1 + x * (1 - logistic)), n - i);
    }
}
