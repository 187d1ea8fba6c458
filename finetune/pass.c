#include "finetune/pass.h"

#include "finetune/graph.h"
#include "lib/engine/engine.h"
#include "lib/kernels/kernels.h"

#include <float.h>
#include <math.h>

struct pass {
    struct graph_recipe recipe;
    ggml_backend_t gpu, kernels, cpu;
    ggml_backend_sched_t scheduler;
    struct ggml_context *graph_context;
};

static void configure(ggml_backend_t backend, int threads, const struct pass_options *options)
{
    ggml_backend_set_abort_callback_t set_abort =
        base_function_of(backend, "ggml_backend_set_abort_callback");
    base_set_threads(backend, threads);
    if (set_abort)
        set_abort(backend, options->should_stop, options->context);
}

static void start_backends(struct pass *pass, const struct pass_options *options)
{
    ggml_backend_t backends[2];
    int count = 0;
    if (!pass->gpu && kernels_register()) {
        pass->kernels = ggml_backend_init_by_name("Kennel", NULL);
        configure(pass->kernels, options->threads, options);
    }
    if (pass->gpu || pass->kernels)
        backends[count++] = pass->gpu ? pass->gpu : pass->kernels;
    pass->cpu = backends[count++] = ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, NULL);
    /* Two pools of threads would spin in each other's way. */
    configure(pass->cpu, pass->kernels ? 1 : options->threads, options);
    pass->scheduler = ggml_backend_sched_new(backends, NULL, count,
                                             graph_capacity(pass->recipe.base), false, false);
}

static bool kernels_take_outer_products(const struct pass *pass)
{
    struct ggml_tensor *any = pass->recipe.values;
    return pass->kernels &&
           ggml_backend_supports_op(pass->kernels, ggml_out_prod(pass->graph_context, any, any));
}

static struct row_graph build_graph(struct pass *pass)
{
    ggml_backend_sched_reset(pass->scheduler);
    ggml_reset(pass->graph_context);
    return graph_build(pass->graph_context, &pass->recipe);
}

static int fail_for_memory(const struct pass *pass, struct err *err)
{
    return fail_as(err, ERR_OUT_OF_MEMORY, "cannot allocate the activations of %d tokens",
                   pass->recipe.n_rows * pass->recipe.n_tokens);
}

/* Reserving turns a lack of memory into a result, where allocating alone would crash. */
static int reserve(struct pass *pass, int n_rows, int n_tokens, int n_scored, struct err *err)
{
    pass->recipe.n_rows = n_rows;
    pass->recipe.n_tokens = n_tokens;
    pass->recipe.n_scored = n_scored;
    bool fits = ggml_backend_sched_reserve(pass->scheduler, build_graph(pass).graph);
    return fits ? 0 : fail_for_memory(pass, err);
}

struct pass *pass_new(const struct base *base, const struct lora *lora,
                      const struct optimizer *optimizer, const struct pass_options *options,
                      struct err *err)
{
    struct pass *pass = xcalloc(1, sizeof(*pass));
    pass->gpu = options->gpu;
    pass->recipe = (struct graph_recipe){
        .base = base,
        .lora = lora,
        .values = optimizer->values,
        .gradients = optimizer->gradients,
        .n_logit_rows = run_logit_rows(options->gpu),
        .checkpointing = options->checkpointing,
    };
    size_t capacity = graph_capacity(base);
    size_t size = capacity * ggml_tensor_overhead() + ggml_graph_overhead_custom(capacity, false);
    pass->graph_context = ggml_init((struct ggml_init_params){size, NULL, true});
    start_backends(pass, options);
    pass->recipe.has_outer_product = kernels_take_outer_products(pass);
    int n_tokens = options->batch_rows * options->row_tokens;
    if (n_tokens && reserve(pass, options->batch_rows, options->row_tokens, n_tokens, err) < 0) {
        pass_free(pass);
        return NULL;
    }
    return pass;
}

void pass_free(struct pass *pass)
{
    if (!pass)
        return;
    ggml_backend_sched_free(pass->scheduler);
    ggml_backend_free(pass->kernels);
    ggml_backend_free(pass->cpu);
    ggml_free(pass->graph_context);
    free(pass);
}

/* Takes the data. */
static void upload(struct ggml_tensor *tensor, void *data)
{
    if (tensor->buffer)
        ggml_backend_tensor_set(tensor, data, 0, ggml_nbytes(tensor));
    free(data);
}

/* The rows end to end, each padded to `len` with tokens that see only themselves. */
static struct row_token *pad_rows(const struct row *rows, int n_rows, int len)
{
    struct row_token *tokens = xcalloc((size_t)n_rows * len, sizeof *tokens), *next = tokens;
    for (const struct row *row = rows; row < rows + n_rows; row++)
        for (int i = 0; i < len; i++)
            *next++ = i < (int)row->count ? row->tokens[i] : (struct row_token){.branch_start = i};
    return tokens;
}

static void set_token_inputs(const struct graph_recipe *recipe, const struct row_graph *graph,
                             const struct row_token *tokens)
{
    const struct base *base = recipe->base;
    int len = recipe->n_tokens, n = recipe->n_rows * len;
    float *embeddings = xmalloc(ggml_nbytes(graph->embeddings));
    float *mask = xmalloc(ggml_nbytes(graph->mask));
    int32_t *positions = xcalloc(n, sizeof(int32_t)), *negated = xcalloc(n, sizeof(int32_t));
    for (int i = 0; i < n; i++) {
        const struct row_token *token = &tokens[i];
        base_embed(base, token->id, embeddings + (size_t)i * base->n_embedding);
        positions[i] = token->position;
        negated[i] = -token->position;
        for (int seen = 0, own = i % len; seen < len; seen++) {
            bool sees = seen < token->n_shared || (seen >= token->branch_start && seen <= own);
            mask[(size_t)i * len + seen] = sees ? 0 : -INFINITY;
        }
    }
    upload(graph->embeddings, embeddings);
    upload(graph->mask, mask);
    upload(graph->positions, positions);
    upload(graph->negated_positions, negated);
}

static void set_loss_inputs(const struct graph_recipe *recipe, const struct row_graph *graph,
                            const struct row_token *tokens)
{
    int n = recipe->n_scored;
    int32_t *scored = xcalloc(n, sizeof(int32_t)), *targets = xcalloc(n, sizeof(int32_t));
    float *weights = xcalloc(n, sizeof(float)), *minus_ones = xcalloc(n, sizeof(float));
    for (int i = 0, at = 0; at < n; i++) {
        if (tokens[i].weight == 0)
            continue;
        scored[at] = i;
        targets[at] = at % recipe->n_logit_rows * recipe->base->n_vocab + tokens[i].target;
        weights[at] = tokens[i].weight;
        minus_ones[at++] = -1;
    }
    upload(graph->scored, scored);
    upload(graph->targets, targets);
    upload(graph->weights, weights);
    upload(graph->minus_ones, minus_ones);
}

/* What the graph gives for a token with weight. */
union output {
    float chance;
    int32_t likeliest;
};

/* Gives an output for each token with weight, which the caller frees, unless it fails or is
 * abandoned. */
static int compute(struct pass *pass, const struct row *rows, int n_rows, union output **outputs,
                   struct err *err)
{
    int len = 0, n_scored = 0;
    for (const struct row *row = rows; row < rows + n_rows; row++) {
        len = MAX(len, (int)row->count);
        for (size_t i = 0; i < row->count; i++)
            n_scored += row->tokens[i].weight != 0;
    }
    if (n_scored == 0 || len > RUN_MAX_ROW_TOKENS || n_rows > RUN_MAX_BATCH_ROWS)
        BUG("%d rows have up to %d tokens, and %d with weight", n_rows, len, n_scored);
    if (reserve(pass, n_rows, len, n_scored, err) < 0)
        return -1;
    struct row_graph graph = build_graph(pass);
    if (!ggml_backend_sched_alloc_graph(pass->scheduler, graph.graph))
        return fail_for_memory(pass, err);
    struct row_token *tokens = pad_rows(rows, n_rows, len);
    set_token_inputs(&pass->recipe, &graph, tokens);
    set_loss_inputs(&pass->recipe, &graph, tokens);
    free(tokens);

    engine_forget_complaints();
    enum ggml_status status = ggml_backend_sched_graph_compute(pass->scheduler, graph.graph);
    if (status == GGML_STATUS_ALLOC_FAILED)
        return fail_for_memory(pass, err);
    if (status == GGML_STATUS_FAILED)
        return fail(err, "the engine failed on a row: %s", engine_complaints());
    if (status == GGML_STATUS_ABORTED)
        return 1;
    *outputs = xcalloc(n_scored, sizeof **outputs);
    for (int at = 0; at < n_scored; at += pass->recipe.n_logit_rows) {
        const struct ggml_tensor *chunk = graph.outputs[at / pass->recipe.n_logit_rows];
        ggml_backend_tensor_get(chunk, *outputs + at, 0, ggml_nbytes(chunk));
    }
    return 0;
}

int pass_run(struct pass *pass, const struct row *rows, int n_rows, struct row_loss *loss,
             struct err *err)
{
    union output *outputs = NULL;
    pass->recipe.only_forward = false;
    int rc = compute(pass, rows, n_rows, &outputs, err);
    const union output *next = outputs;
    for (const struct row *row = rows; outputs && row < rows + n_rows; row++) {
        for (size_t i = 0; i < row->count; i++) {
            float weight = row->tokens[i].weight;
            if (weight != 0)
                loss->total -= weight * log((double)next++->chance + FLT_MIN);
            loss->weight += weight;
        }
    }
    free(outputs);
    return rc;
}

int pass_try(struct pass *pass, const struct row *row, bool *is_right, struct err *err)
{
    union output *outputs = NULL;
    pass->recipe.only_forward = true;
    int rc = compute(pass, row, 1, &outputs, err);
    for (size_t i = 0, at = 0; outputs && i < row->count; i++)
        is_right[i] =
            row->tokens[i].weight != 0 && outputs[at++].likeliest == row->tokens[i].target;
    free(outputs);
    return rc;
}
