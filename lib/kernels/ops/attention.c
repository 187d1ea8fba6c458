/* FLASH_ATTN_EXT: queries [size, tokens, heads, streams], keys and values [size, cells, kv heads,
 * streams], mask [cells, tokens, 1, streams], result [size, heads, tokens, streams].
 *
 * A task takes a tile of tokens and a bundle of heads that share their keys and values. When that
 * makes too few tasks for the threads, each is cut into parts by cells, which are then merged. */
#include <math.h>

#include "lib/kernels/ops/ops.h"
#include "lib/kernels/ops/tiles.h"

#define PART_CELLS_MIN 64
#define PARTS_MAX 16

struct attention_job {
    const struct isa *isa;
    const struct ggml_tensor *op;
    const struct tiling *tiling;
    struct thread_scratch scratch;
    int bundle_heads, n_bundles, n_parts;
    float *parts; /* for each task: QUERIES_MAX log sums, then as many results */
};

static bool is_usable_cache(const struct ggml_tensor *cache)
{
    return has_convertible_rows(cache) && cache->ne[0] <= HEAD_SIZE_MAX &&
           cache->ne[0] % HEAD_SIZE_STEP == 0;
}

static bool accepts(const struct ggml_tensor *op)
{
    const struct ggml_tensor *keys = op->src[1], *values = op->src[2], *mask = op->src[3];
    bool has_alibi = float_parameter(op, 1) != 0, has_soft_cap = float_parameter(op, 2) != 0;
    bool has_sinks = op->src[4];
    return has_float_rows(op->src[0]) && is_usable_cache(keys) && is_usable_cache(values) &&
           keys->ne[2] == values->ne[2] && (!mask || mask->ne[2] == 1) && !has_alibi &&
           !has_soft_cap && !has_sinks;
}

/* A tile and a bundle. */
struct unit {
    const struct tile *tile;
    int first_head, n_queries;
};

/* Later tiles see more cells. With bundles outermost, the threads' first shares are alike. */
static struct unit unit_at(const struct attention_job *job, int index)
{
    const struct tile *tile = &job->tiling->tiles[index % job->tiling->n_tiles];
    return (struct unit){tile, index / job->tiling->n_tiles * job->bundle_heads,
                         tile->n_tokens * job->bundle_heads};
}

/* A query's row of the result. */
static struct row_index query_at(const struct attention_job *job, struct unit unit, int query)
{
    return (struct row_index){unit.first_head + query % job->bundle_heads,
                              unit.tile->first_token + query / job->bundle_heads,
                              unit.tile->stream};
}

static size_t part_floats(const struct attention_job *job)
{
    return QUERIES_MAX * (1 + job->op->ne[0]);
}

static float *part_log_sums(const struct attention_job *job, int task)
{
    return job->parts + task * part_floats(job);
}

static float *part_result(const struct attention_job *job, int task, int query)
{
    return part_log_sums(job, task) + QUERIES_MAX + query * job->op->ne[0];
}

static struct cache_head head_of(const struct ggml_tensor *op, int source, struct unit unit)
{
    const struct ggml_tensor *cache = op->src[source];
    struct row_index at = {0, unit.first_head / (op->ne[1] / cache->ne[2]), unit.tile->stream};
    return (struct cache_head){cache->type, row_at(cache, at), cache->nb[1],
                               ggml_row_size(cache->type, cache->ne[0]), cache->ne[0]};
}

static void attend_part(const void *argument, int task, int thread)
{
    const struct attention_job *job = argument;
    const struct ggml_tensor *op = job->op, *mask = op->src[3];
    struct unit unit = unit_at(job, task / job->n_parts);
    char *scratch = job->scratch.memory + thread * job->scratch.stride;
    int32_t *cells = (int32_t *)(scratch + job->isa->attention_scratch);
    int part = task % job->n_parts, skip = unit.tile->n_visible * part / job->n_parts;
    struct attention attention = {
        .n_queries = unit.n_queries,
        .scale = float_parameter(op, 0),
        .keys = head_of(op, 1, unit),
        .values = head_of(op, 2, unit),
        .cells = cells,
        .n_cells = unit.tile->n_visible * (part + 1) / job->n_parts - skip,
        .unmasked = unit.tile->unmasked,
        .log_sums = job->parts ? part_log_sums(job, task) : NULL,
    };
    kernels_list_cells(unit.tile, skip, attention.n_cells, cells);
    for (int q = 0; q < unit.n_queries; q++) {
        struct row_index at = query_at(job, unit, q);
        attention.queries[q] = row_at(op->src[0], (struct row_index){at.i2, at.i1, at.i3});
        if (mask)
            attention.masks[q] = row_at(mask, (struct row_index){at.i2, 0, at.i3 % mask->ne[3]});
        attention.out[q] = job->parts ? part_result(job, task, q) : row_at(op, at);
    }
    job->isa->attend(&attention, scratch);
}

/* The mean of the parts' results, weighted by how much of the softmax fell in each. */
static void merge_query(const struct attention_job *job, int first_task, int query, float *out)
{
    int64_t size = job->op->ne[0];
    float peak = -INFINITY, total = 0, weights[PARTS_MAX];
    for (int i = 0; i < job->n_parts; i++)
        peak = MAX(peak, part_log_sums(job, first_task + i)[query]);
    for (int i = 0; i < job->n_parts; i++) {
        weights[i] = peak == -INFINITY ? 1 : expf(part_log_sums(job, first_task + i)[query] - peak);
        total += weights[i];
    }
    for (int i = 0; i < job->n_parts; i++) {
        float *result = part_result(job, first_task + i, query);
        job->isa->scale(i == 0 ? out : result, result, weights[i] / total, size);
        if (i > 0)
            job->isa->add(out, out, result, size);
    }
}

static void merge_units(const void *argument, int64_t first, int64_t end)
{
    const struct attention_job *job = argument;
    for (int index = first; index < end; index++) {
        struct unit unit = unit_at(job, index);
        for (int q = 0; q < unit.n_queries; q++)
            merge_query(job, index * job->n_parts, q, row_at(job->op, query_at(job, unit, q)));
    }
}

static int largest_divisor(int number, int most)
{
    int divisor = MIN(number, most);
    while (number % divisor != 0)
        divisor--;
    return divisor;
}

/* The fewest parts that give every thread the same number of tasks, or many of them. */
static int count_parts(int n_units, int n_threads, int n_cells)
{
    int most = MIN(n_cells / PART_CELLS_MIN, PARTS_MAX), n_parts = 1;
    while (n_parts < most && n_units * n_parts % n_threads != 0 &&
           n_units * n_parts < 4 * n_threads)
        n_parts++;
    return n_parts;
}

static void run(struct runner *runner, const struct ggml_tensor *op)
{
    const struct isa *isa = runner->isa;
    const struct ggml_tensor *keys = op->src[1];
    struct attention_job job = {.isa = isa, .op = op};
    job.bundle_heads = largest_divisor(op->ne[1] / keys->ne[2], isa->attention_queries);
    job.n_bundles = op->ne[1] / job.bundle_heads;
    job.tiling = kernels_tile_tokens(runner, op, isa->attention_queries / job.bundle_heads);
    job.scratch =
        kernels_thread_scratch(runner, isa->attention_scratch + keys->ne[1] * sizeof(int32_t));
    if (!job.tiling || !job.scratch.memory)
        return;
    int n_units = job.tiling->n_tiles * job.n_bundles;
    job.n_parts = count_parts(n_units, pool_threads(runner->pool), job.tiling->tiles[0].n_visible);
    int n_tasks = n_units * job.n_parts;
    if (job.n_parts > 1) {
        job.parts =
            kernels_scratch(runner, SCRATCH_OP, n_tasks * part_floats(&job) * sizeof(float));
        if (!job.parts)
            return;
    }
    pool_run(runner->pool, n_tasks, 1, attend_part, &job);
    if (job.parts && !pool_stopped(runner->pool))
        kernels_for_rows(runner, n_units, job.n_parts * ggml_nelements(op) / n_units, merge_units,
                         &job);
}

const struct op_handler kernels_attention = {accepts, run};
