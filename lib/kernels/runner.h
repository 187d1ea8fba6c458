/* What an op has to work with: the inner kernels, the threads and scratch memory. */
#pragma once

#include "lib/common/base.h"
#include "lib/kernels/isa.h"
#include "lib/kernels/pool.h"

enum scratch_use {
    SCRATCH_THREADS, /* a part for each thread */
    SCRATCH_OP,      /* shared by the threads, for the length of an op */
    SCRATCH_COLUMNS, /* a product's prepared activations */
    SCRATCH_ANGLES,  /* RoPE's cosines and sines */
    SCRATCH_TILES,   /* the cells that attention's mask lets each tile of tokens see */
    SCRATCH_USES,
};

struct scratch {
    void *memory;
    size_t size;
    /* The op that filled it, if later ops of this graph may use it again, and the input that it
     * was worked out from. A write to that input's memory clears both. */
    const struct ggml_tensor *filled_by, *source;
};

struct runner {
    const struct isa *isa;
    struct pool *pool;
    struct scratch scratch[SCRATCH_USES];
    bool out_of_memory;
    bool rehearses; /* see kernels_set_rehearsal() */
};

/* At least `size` bytes aligned to 64, with nothing kept from before. When memory is short it
 * returns NULL and marks the runner, and the op just returns. */
void *kernels_scratch(struct runner *runner, enum scratch_use use, size_t size);

struct thread_scratch {
    char *memory; /* NULL when memory is short */
    size_t stride;
};
struct thread_scratch kernels_thread_scratch(struct runner *runner, size_t size_each);

void kernels_runner_release(struct runner *runner);

/* Calls run_rows on ranges that cover n_rows, and shares them out only if there is enough work to
 * pay for that. row_cost is roughly the floats that a row reads. */
typedef void rows_fn(const void *job, int64_t first, int64_t end);
void kernels_for_rows(struct runner *runner, int64_t n_rows, int64_t row_cost, rows_fn *run_rows,
                      const void *job);

/* A row's place in dimensions 1 to 3. */
struct row_index {
    int64_t i1, i2, i3;
};

static inline struct row_index row_index_of(const struct ggml_tensor *tensor, int64_t row)
{
    int64_t plane = row / tensor->ne[1];
    return (struct row_index){row % tensor->ne[1], plane % tensor->ne[2], plane / tensor->ne[2]};
}

static inline void *row_at(const struct ggml_tensor *tensor, struct row_index at)
{
    return (char *)tensor->data + at.i1 * tensor->nb[1] + at.i2 * tensor->nb[2] +
           at.i3 * tensor->nb[3];
}

static inline bool has_float_rows(const struct ggml_tensor *tensor)
{
    return tensor->type == GGML_TYPE_F32 && tensor->nb[0] == sizeof(float);
}

/* Whether the rows are of a type that to_floats and from_floats take. */
static inline bool has_convertible_rows(const struct ggml_tensor *tensor)
{
    enum ggml_type type = tensor->type;
    return (type == GGML_TYPE_F32 || type == GGML_TYPE_F16 || type == GGML_TYPE_Q8_0 ||
            type == GGML_TYPE_Q4_0) &&
           tensor->nb[0] == ggml_type_size(type);
}

static inline float float_parameter(const struct ggml_tensor *op, int index)
{
    float value;
    memcpy(&value, &op->op_params[index], sizeof(value));
    return value;
}
