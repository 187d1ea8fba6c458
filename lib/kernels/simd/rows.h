/* Arithmetic along one row of floats. */
#pragma once

#include "lib/kernels/simd/vector.h"

/* x times the logistic function of y. */
INLINE vfloat gate(vfloat x, vfloat y)
{
    return x / (1 + exponential(-larger(splat(-80), y)));
}

/* The usual approximation by tanh, rewritten with tanh(y) = 2 logistic(2y) - 1. */
INLINE vfloat gelu(vfloat x)
{
    const float twice_root_of_2_over_pi = 1.5957691216F;
    return gate(x, twice_root_of_2_over_pi * x * (1 + 0.044715F * x * x));
}

#define DEFINE_ROW_PAIR(name, expression)                                                          \
    KERNEL void name(float *out, const float *first, const float *second, int64_t n)               \
    {                                                                                              \
        for (int64_t i = 0; i < n; i += LANES) {                                                   \
            vfloat a = load_up_to(first + i, n - i), b = load_up_to(second + i, n - i);            \
            store_up_to(out + i, expression, n - i);                                               \
        }                                                                                          \
    }
DEFINE_ROW_PAIR(row_add, (a + b))
DEFINE_ROW_PAIR(row_multiply, (a * b))
DEFINE_ROW_PAIR(row_divide, (a / b))
DEFINE_ROW_PAIR(row_swiglu, (gate(a, a) * b))
DEFINE_ROW_PAIR(row_geglu, (gelu(a) * b))

#define DEFINE_ROW_MAP(name, expression)                                                           \
    KERNEL void name(float *out, const float *in, UNUSED float parameter, int64_t n)               \
    {                                                                                              \
        for (int64_t i = 0; i < n; i += LANES) {                                                   \
            vfloat x = load_up_to(in + i, n - i);                                                  \
            store_up_to(out + i, expression, n - i);                                               \
        }                                                                                          \
    }
DEFINE_ROW_MAP(row_scale, (x * parameter))
DEFINE_ROW_MAP(row_shift, (x + parameter))
DEFINE_ROW_MAP(row_gelu, gelu(x))
DEFINE_ROW_MAP(row_silu, gate(x, x))

KERNEL void row_rms_norm(float *out, const float *in, float epsilon, int64_t n)
{
    vfloat squares = splat(0);
    for (int64_t i = 0; i < n; i += LANES) {
        vfloat x = load_up_to(in + i, n - i);
        squares = multiply_add(x, x, squares);
    }
    row_scale(out, in, 1 / sqrtf(sum_lanes(squares) / (float)n + epsilon), n);
}

KERNEL void row_layer_norm(float *out, const float *in, float epsilon, int64_t n)
{
    vfloat sum = splat(0);
    for (int64_t i = 0; i < n; i += LANES)
        sum += load_up_to(in + i, n - i);
    row_shift(out, in, -sum_lanes(sum) / (float)n, n);
    row_rms_norm(out, out, epsilon, n);
}

KERNEL void row_rotate_neighbours(float *out, const float *in, const float *cosines,
                                  const float *sines, int n_pairs)
{
    typedef uint64_t vpair __attribute__((vector_size(sizeof(vfloat))));
    for (int i = 0, n = 2 * n_pairs; i < n; i += LANES) {
        vfloat x = load_up_to(in + i, n - i);
        vfloat swapped = (vfloat)((vpair)x << 32 | (vpair)x >> 32);
        vfloat turned = x * load_up_to(cosines + i, n - i) + swapped * load_up_to(sines + i, n - i);
        store_up_to(out + i, turned, n - i);
    }
}

KERNEL void row_rotate_halves(float *out, const float *in, const float *cosines, const float *sines,
                              int n_pairs)
{
    for (int i = 0; i < n_pairs; i += LANES) {
        int left = n_pairs - i;
        vfloat x = load_up_to(in + i, left), y = load_up_to(in + n_pairs + i, left);
        vfloat cosine = load_up_to(cosines + i, left), sine = load_up_to(sines + n_pairs + i, left);
        store_up_to(out + i, x * cosine - y * sine, left);
        store_up_to(out + n_pairs + i, x * sine + y * cosine, left);
    }
}
