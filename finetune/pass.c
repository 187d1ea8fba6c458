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
    struct ggml_context *parameters, *graph_context;
    ggml_backend_buffer_t parameters_buffer;
};

static void *function_of(ggml_backend_t backend, const char *name)
{
    ggml_backend_reg_t entry = ggml_backend_dev_backend_reg(ggml_backend_get_device(backend));
    return ggml_backend_reg_get_proc_address(entry, name);
}

static void configure(ggml_backend_t backend, int threads, const struct pass_options *options)
{
    ggml_backend_set_n_threads_t set_threads = function_of(backend, "ggml_backend_set_n_threads");
    ggml_backend_set_abort_callback_t set_abort =
        function_of(backend, "ggml_backend_set_abort_callback");
    if (set_threads)
        set_threads(backend, threads);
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
                   pass->recipe.n_tokens);
}

/* Reserving turns a lack of memory into a result, where allocating alone would crash. */
static int reserve(struct pass *pass, int n_tokens, int n_scored, struct err *err)
{
    pass->recipe.n_tokens = n_tokens;
    pass->recipe.n_scored = n_scored;
    bool fits = ggml_backend_sched_reserve(pass->scheduler, build_graph(pass).graph);
    return fits ? 0 : fail_for_memory(pass, err);
}

struct pass *pass_new(const struct base *base, const struct lora *lora,
                      const struct pass_options *options, struct err *err)
{
    struct pass *pass = xcalloc(1, sizeof(*pass));
    pass->gpu = options->gpu;
    pass->parameters = base_new_context(2);
    pass->recipe = (struct graph_recipe){
        .base = base,
        .lora = lora,
        .values = ggml_new_tensor_1d(pass->parameters, GGML_TYPE_F32, (int64_t)lora->n_values),
        .gradients = ggml_new_tensor_1d(pass->parameters, GGML_TYPE_F32, (int64_t)lora->n_values),
        .checkpointing = options->checkpointing,
    };
    pass->parameters_buffer = base_allocate(pass->parameters, pass->gpu, "the adapter", err);
    if (!pass->parameters_buffer) {
        pass_free(pass);
        return NULL;
    }
    size_t capacity = graph_capacity(base);
    size_t size = capacity * ggml_tensor_overhead() + ggml_graph_overhead_custom(capacity, false);
    pass->graph_context = ggml_init((struct ggml_init_params){size, NULL, true});
    start_backends(pass, options);
    pass->recipe.has_outer_product = kernels_take_outer_products(pass);
    if (options->row_tokens && reserve(pass, options->row_tokens, options->row_tokens, err) < 0) {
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
    ggml_backend_buffer_free(pass->parameters_buffer);
    ggml_backend_free(pass->kernels);
    ggml_backend_free(pass->cpu);
    ggml_free(pass->parameters);
    ggml_free(pass->graph_context);
    free(pass);
}

/* Takes the data. */
static void upload(struct ggml_tensor *tensor, void *data)
{
    ggml_backend_tensor_set(tensor, data, 0, ggml_nbytes(tensor));
    free(data);
}

void pass_begin(struct pass *pass)
{
    const struct graph_recipe *recipe = &pass->recipe;
    ggml_backend_tensor_set(recipe->values, recipe->lora->values, 0, ggml_nbytes(recipe->values));
    ggml_backend_tensor_memset(recipe->gradients, 0, 0, ggml_nbytes(recipe->gradients));
}

void pass_read_gradients(const struct pass *pass, float *out)
{
    ggml_backend_tensor_get(pass->recipe.gradients, out, 0, ggml_nbytes(pass->recipe.gradients));
}

static void set_token_inputs(const struct base *base, const struct row_graph *graph,
                             const struct row *row)
{
    int n = (int)row->count;
    float *embeddings = xmalloc(ggml_nbytes(graph->embeddings));
    float *mask = xmalloc(ggml_nbytes(graph->mask));
    int32_t *positions = xcalloc(n, sizeof(int32_t)), *negated = xcalloc(n, sizeof(int32_t));
    for (int i = 0; i < n; i++) {
        const struct row_token *token = &row->tokens[i];
        base_embed(base, token->id, embeddings + (size_t)i * base->n_embedding);
        positions[i] = token->position;
        negated[i] = -token->position;
        for (int seen = 0; seen < n; seen++) {
            bool sees = seen < token->n_shared || (seen >= token->branch_start && seen <= i);
            mask[(size_t)i * n + seen] = sees ? 0 : -INFINITY;
        }
    }
    upload(graph->embeddings, embeddings);
    upload(graph->mask, mask);
    upload(graph->positions, positions);
    upload(graph->negated_positions, negated);
}

static void set_loss_inputs(const struct graph_recipe *recipe, const struct row_graph *graph,
                            const struct row *row)
{
    int n = recipe->n_scored;
    int32_t *scored = xcalloc(n, sizeof(int32_t)), *targets = xcalloc(n, sizeof(int32_t));
    float *weights = xcalloc(n, sizeof(float)), *minus_ones = xcalloc(n, sizeof(float));
    for (int i = 0, at = 0; at < n; i++) {
        if (row->tokens[i].weight == 0)
            continue;
        scored[at] = i;
        targets[at] = at % RUN_LOGIT_ROWS * recipe->base->n_vocab + row->tokens[i].target;
        weights[at] = row->tokens[i].weight;
        minus_ones[at++] = -1;
    }
    upload(graph->scored, scored);
    upload(graph->targets, targets);
    upload(graph->weights, weights);
    upload(graph->minus_ones, minus_ones);
}

static void add_loss(const struct row_graph *graph, const struct row *row, struct row_loss *loss)
{
    float chances[RUN_LOGIT_ROWS];
    for (size_t i = 0, at = 0; i < row->count; i++) {
        float weight = row->tokens[i].weight;
        if (weight == 0)
            continue;
        const struct ggml_tensor *chunk = graph->chances[at / RUN_LOGIT_ROWS];
        if (at % RUN_LOGIT_ROWS == 0)
            ggml_backend_tensor_get(chunk, chances, 0, ggml_nbytes(chunk));
        loss->total -= weight * log((double)chances[at++ % RUN_LOGIT_ROWS] + FLT_MIN);
        loss->weight += weight;
    }
}

int pass_run(struct pass *pass, const struct row *row, struct row_loss *loss, struct err *err)
{
    int n_scored = 0;
    for (size_t i = 0; i < row->count; i++)
        n_scored += row->tokens[i].weight != 0;
    if (n_scored == 0 || row->count > RUN_MAX_ROW_TOKENS)
        BUG("a row has %zu tokens, and %d with weight", row->count, n_scored);
    if (reserve(pass, (int)row->count, n_scored, err) < 0)
        return -1;
    struct row_graph graph = build_graph(pass);
    if (!ggml_backend_sched_alloc_graph(pass->scheduler, graph.graph))
        return fail_for_memory(pass, err);
    set_token_inputs(pass->recipe.base, &graph, row);
    set_loss_inputs(&pass->recipe, &graph, row);

    engine_forget_complaints();
    enum ggml_status status = ggml_backend_sched_graph_compute(pass->scheduler, graph.graph);
    if (status == GGML_STATUS_ALLOC_FAILED)
        return fail_for_memory(pass, err);
    if (status == GGML_STATUS_FAILED)
        return fail(err, "the engine failed on a row: %s", engine_complaints());
    if (status == GGML_STATUS_ABORTED)
        return 1;
    add_loss(&graph, row, loss);
    return 0;
}
