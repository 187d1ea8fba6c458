/* The inner kernels, as one table for each instruction set. They run on one thread and know nothing
 * of graphs. simd/ holds their one source, which avx2.c and avx512.c each compile. */
#pragma once

#include <ggml.h>

#define UNUSED __attribute__((unused))
#define DIV_UP(value, divisor) (((value) + (divisor)-1) / (divisor))
#define ROUND_UP(value, step) (DIV_UP(value, step) * (step))

/* The quantized types that weights may have, each with the bits of a weight, and the weights and
 * bytes of a block. */
#define QUANTIZED_TYPES(X)                                                                         \
    X(Q8_0, 8, 32, 34)                                                                             \
    X(Q4_0, 4, 32, 18)                                                                             \
    X(Q5_0, 5, 32, 22) X(Q4_K, 4, 256, 144) X(Q5_K, 5, 256, 176) X(Q6_K, 6, 256, 210)

#define LANES_MAX 16
#define GROUP_SIZE 32
#define COLUMNS_MAX 512   /* in one product */
#define COLUMN_OVERREAD 8 /* a tile may read this many columns past the last, and ignores them */
#define HEAD_SIZE_MAX 256
#define HEAD_SIZE_STEP 8
#define QUERIES_MAX 48 /* no instruction set's attention_queries is larger */

/* 32 activations, as value = scale * q. */
struct activation_group {
    int8_t q[GROUP_SIZE];
    float scale;
    float sum; /* of the values */
    /* Weights are multiplied as unsigned bytes. Dot products start from these to undo that. */
    int32_t minus_32_half_sum[2];
    union {
        int32_t minus_128_sum;
        int16_t minus_128_narrow_sums[2][2]; /* with SUMS_ARE_NARROW: by half, and by pair */
    };
};

/* out[column][first_row + r] = weights' row (first_row + r) . column, for r below n_rows. */
struct product {
    enum ggml_type type;
    const char *weights;
    size_t row_stride;
    int64_t depth; /* the length of a row and of a column */
    int64_t first_row;
    int n_rows;          /* at most the kernel's panel_rows */
    const char *columns; /* as the kernel's prepare() wrote them */
    size_t column_stride;
    int n_columns;
    float *const *out;
    bool is_cold; /* this thread did not just do the panel before, so these rows were not read ahead
                   */
    char *spare_rows; /* room for LANES_MAX rows, unless n_rows is a multiple of that */
};

struct product_kernel {
    int panel_rows;
    size_t (*column_size)(int64_t depth);
    size_t (*scratch_size)(int64_t depth);
    void (*prepare)(const float *column, void *prepared, int64_t depth);
    void (*multiply)(const struct product *product, void *scratch);
};

/* Some queries that share a head of K and V, against some of its cells. */
struct attention {
    int n_queries; /* at most attention_queries */
    const float *queries[QUERIES_MAX];
    const ggml_fp16_t *masks[QUERIES_MAX];
    float scale;
    struct cache_head {
        enum ggml_type type;
        const char *data;
        size_t stride, row_size;
        int size;
    } keys, values;
    const int32_t *cells;
    int n_cells;
    const uint64_t *unmasked; /* a bit a cell: every query's mask is 0 there, so is not read */
    /* Each query's result, and the logarithm of the sum of its weights before they were
     * normalised. A query that sees no cell gets zeros and -INFINITY. */
    float *out[QUERIES_MAX];
    float *log_sums;
};

/* out[c][r] = the sum over k of x[k][r] * y(c, k). Strides are in floats. */
struct outer_product {
    const float *x, *y;
    float *out;
    int64_t x_stride, y_column_stride, y_depth_stride, out_stride, depth;
    int n_rows, n_columns;
};

typedef void row_pair_fn(float *out, const float *a, const float *b, int64_t n);
/* What `parameter` means depends on the function. */
typedef void row_map_fn(float *out, const float *in, float parameter, int64_t n);
typedef void row_pair_map_fn(float *out, const float *a, const float *b, float parameter,
                             int64_t n);
/* Turns n_pairs pairs by the angles whose cosines and sines are given, for each of the 2 * n_pairs
 * elements. The sine of a pair's first element is negated. */
typedef void row_rotate_fn(float *out, const float *in, const float *cosines, const float *sines,
                           int n_pairs);

/* Scratch memory is aligned to 64 bytes. A row's `out` may be one of its inputs. */
struct isa {
    const char *name;
    struct product_kernel quantized, floating;

    int attention_queries;
    size_t attention_scratch;
    void (*attend)(const struct attention *attention, void *scratch);
    /* Sets a bit for each of n mask values: in `visible` unless -INFINITY, in `zero` if 0. */
    void (*scan_mask)(const ggml_fp16_t *mask, int64_t n, uint64_t *visible, uint64_t *zero);

    /* For F32, F16, Q8_0 and Q4_0. */
    void (*to_floats)(enum ggml_type type, const void *in, float *out, int64_t n);
    void (*from_floats)(enum ggml_type type, const float *in, void *out, int64_t n);
    row_pair_fn *add, *multiply, *divide, *swiglu, *geglu;
    row_map_fn *rms_norm, *layer_norm; /* the parameter is epsilon */
    row_map_fn *scale;                 /* the factor */
    row_map_fn *gelu, *silu;           /* none */
    row_rotate_fn *rotate_neighbours, *rotate_halves;

    void (*multiply_outer)(const struct outer_product *product);
    row_pair_map_fn *soft_max; /* b is a mask or NULL, and the parameter a scale */
    /* a is the gradient by the result; b is softmax's result, or the others' input. */
    row_pair_map_fn *soft_max_back, *rms_norm_back, *silu_back;
};

/* NULL where the CPU lacks the instructions. */
const struct isa *kernels_avx2(void);
const struct isa *kernels_avx512(void);
