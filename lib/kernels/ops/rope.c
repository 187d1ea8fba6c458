/* ROPE on [head size, heads, tokens]. Every head of every layer turns by the same angles, so their
 * cosines and sines are worked out once for the whole graph. */
#include <math.h>

#include "lib/kernels/ops/ops.h"

/* Above any batch. Only a shift of the whole KV cache has more tokens. */
#define ANGLES_BYTES_MAX (8 * MIB)

/* Indexes into op_params. */
enum {
    N_DIMS = 1,
    MODE = 2,
    ORIGINAL_CONTEXT = 4,
    FREQUENCY_BASE,
    FREQUENCY_SCALE,
    YARN_MIX,
    MAGNITUDE,
    BETA_FAST,
    BETA_SLOW,
};

struct rope_job {
    const struct isa *isa;
    const struct ggml_tensor *op;
    float *angles; /* for each token: n_dims cosines, then as many sines */
};

static int64_t angles_size(const struct ggml_tensor *op)
{
    return op->ne[2] * 2 * op->op_params[N_DIMS] * (int64_t)sizeof(float);
}

static bool accepts(const struct ggml_tensor *op)
{
    int mode = op->op_params[MODE];
    return has_float_rows(op->src[0]) && has_float_rows(op) &&
           (mode == GGML_ROPE_TYPE_NORMAL || mode == GGML_ROPE_TYPE_NEOX) &&
           angles_size(op) <= ANGLES_BYTES_MAX;
}

/* YaRN (Peng et al., 2023) leaves fast pairs unscaled, scales slow ones, and blends in between. */
static void fill_token_angles(const struct ggml_tensor *op, int32_t position, float *cosines)
{
    int n_dims = op->op_params[N_DIMS], n_pairs = n_dims / 2;
    float base = float_parameter(op, FREQUENCY_BASE), scale = float_parameter(op, FREQUENCY_SCALE);
    float yarn_mix = float_parameter(op, YARN_MIX), magnitude = float_parameter(op, MAGNITUDE);
    float blend[2] = {0, 1};
    if (yarn_mix != 0) {
        ggml_rope_yarn_corr_dims(n_dims, op->op_params[ORIGINAL_CONTEXT], base,
                                 float_parameter(op, BETA_FAST), float_parameter(op, BETA_SLOW),
                                 blend);
        magnitude *= 1 - 0.1F * logf(scale);
    }
    const float *divisors = op->src[2] ? op->src[2]->data : NULL;
    bool in_halves = op->op_params[MODE] == GGML_ROPE_TYPE_NEOX;
    float *sines = cosines + n_dims, ratio = powf(base, -2.F / n_dims), plain = position;
    for (int pair = 0; pair < n_pairs; pair++) {
        float slowness = (pair - blend[0]) / MAX(blend[1] - blend[0], 0.001F);
        float unscaled = yarn_mix * (1 - CLAMP(slowness, 0, 1));
        float angle = divisors ? plain / divisors[pair] : plain;
        angle = angle * scale * (1 - unscaled) + angle * unscaled;
        int first = in_halves ? pair : 2 * pair, second = first + (in_halves ? n_pairs : 1);
        cosines[first] = cosines[second] = cosf(angle) * magnitude;
        sines[second] = sinf(angle) * magnitude;
        sines[first] = -sines[second];
        plain *= ratio;
    }
}

static float *token_angles(const struct rope_job *job, int64_t token)
{
    return job->angles + token * 2 * job->op->op_params[N_DIMS];
}

static void fill_angles(const void *argument, int64_t first, int64_t end)
{
    const struct rope_job *job = argument;
    const int32_t *positions = job->op->src[1]->data;
    for (int64_t token = first; token < end; token++)
        fill_token_angles(job->op, positions[token], token_angles(job, token));
}

static void rotate_tokens(const void *argument, int64_t first, int64_t end)
{
    const struct rope_job *job = argument;
    const struct ggml_tensor *op = job->op;
    int n_dims = op->op_params[N_DIMS];
    row_rotate_fn *rotate = op->op_params[MODE] == GGML_ROPE_TYPE_NEOX
                                ? job->isa->rotate_halves
                                : job->isa->rotate_neighbours;
    for (int64_t token = first; token < end; token++) {
        struct row_index at = {0, token % op->ne[2], token / op->ne[2]};
        const float *cosines = token_angles(job, at.i2);
        for (; at.i1 < op->ne[1]; at.i1++) {
            const float *in = row_at(op->src[0], at);
            float *out = row_at(op, at);
            rotate(out, in, cosines, cosines + n_dims, n_dims / 2);
            if (n_dims < op->ne[0])
                memmove(out + n_dims, in + n_dims, (op->ne[0] - n_dims) * sizeof(float));
        }
    }
}

static bool same_angles(const struct ggml_tensor *a, const struct ggml_tensor *b)
{
    return a->src[1] == b->src[1] && a->src[2] == b->src[2] &&
           memcmp(a->op_params, b->op_params, sizeof(a->op_params)) == 0;
}

static void run(struct runner *runner, const struct ggml_tensor *op)
{
    const int floats_per_sine = 64; /* in time */
    struct scratch *scratch = &runner->scratch[SCRATCH_ANGLES];
    struct rope_job job = {runner->isa, op, scratch->memory};
    if (!scratch->filled_by || !same_angles(op, scratch->filled_by)) {
        job.angles = kernels_scratch(runner, SCRATCH_ANGLES, angles_size(op));
        if (!job.angles)
            return;
        kernels_for_rows(runner, op->ne[2], floats_per_sine * op->op_params[N_DIMS], fill_angles,
                         &job);
        scratch->filled_by = op;
        scratch->source = op->src[1];
    }
    kernels_for_rows(runner, op->ne[2] * op->ne[3], op->ne[0] * op->ne[1], rotate_tokens, &job);
}

const struct op_handler kernels_rope = {accepts, run};
