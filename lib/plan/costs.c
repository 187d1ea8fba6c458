/* docs/memory.md lists each term, and bench/memory.js checks their sum. */
#include "lib/plan/costs.h"

#define FLOAT_BYTES INT64_C(4)
#define ADAPTER_RANK 16

/* A worker with no model: 23 MiB of code in Debian 12's libraries, 6 of heap and stacks, 3 for
 * systems whose libraries are larger, and 4 for the unused ends of huge pages. */
#define WORKER_BYTES (36 * MIB)
#define THREAD_BYTES (256 * KIB)      /* its stack, and attention's tiles */
#define THREAD_COLUMN_BYTES 40        /* a panel of unpacked weights, for each of their columns */
#define VOCABULARY_TOKEN_BYTES 400    /* where the dry run has not counted them */
#define GRAPH_LAYER_BYTES (128 * KIB) /* tensors' headers and the scheduler's tables */
#define CELL_BYTES 128                /* its position and owners, in libllama and in the worker */
#define REQUEST_TOKEN_BYTES 32        /* a request's text as JSON and as a task, and its tokens */
#define TOKENIZER_TOKEN_BYTES 400     /* BPE's working memory, for one request at a time */

/* llama-server's own code, template engine and HTTP threads, and kennel-upstream beside it. */
#define LLAMA_SERVER_BYTES (48 * MIB)
#define CANDIDATE_BYTES 24 /* its samplers' copies of each token's logit, for each sequence */

/* A GPU's runtime: its context, kernels and temporary buffers, of which a second pool doubles the
 * temporary half. */
#define GPU_RUNTIME_BYTES (512 * MIB)
#define GPU_HOST_RUNTIME_BYTES (512 * MIB)

static int64_t round_up(int64_t value, int64_t step)
{
    return (value + step - 1) / step * step;
}

int64_t plan_token_bytes(const struct model_shape *shape, enum kv_type type)
{
    static const int block_bytes[N_KV_TYPES] = {[KV_F16] = 64, [KV_Q8_0] = 34, [KV_Q4_0] = 18};
    if (shape->is_encoder)
        return 0;
    int64_t blocks = round_up((int64_t)shape->n_kv_heads * shape->head_size, 32) / 32;
    if (shape->cache_token_bytes)
        return round_up(shape->cache_token_bytes * block_bytes[type], 64) / 64;
    return 2 * blocks * block_bytes[type] * shape->n_layers;
}

/* Without the GGUF, takes the embeddings to have as many bits a weight as the rest, and at least
 * the 6.6 that quantizers leave them. */
static int64_t estimated_embedding_bytes(const struct model_shape *shape)
{
    double width = shape->n_embedding, embeddings = width * shape->n_vocab;
    double attention = 2.0 * width * shape->head_size * (shape->n_heads + shape->n_kv_heads);
    double feed_forward = 3.0 * width * shape->n_feed_forward;
    double dense = shape->n_layers * (attention + (shape->n_experts ? 0 : feed_forward));
    double bytes = (double)(shape->weight_bytes - shape->expert_bytes);
    double each = CLAMP(bytes / MAX(dense + embeddings, 1), 0.83, 4);
    return (int64_t)MIN(embeddings * each, bytes);
}

static void add_weights(const struct model_shape *shape, struct plan_costs *costs)
{
    bool measured = shape->input_bytes > 0;
    int64_t input = measured ? shape->input_bytes : estimated_embedding_bytes(shape);
    int64_t output = measured ? shape->output_bytes : shape->is_encoder ? 0 : input;
    int64_t own_output = measured && !shape->tied_output ? output : 0;
    int64_t n_layers = MAX(shape->n_layers, 1);
    int64_t layers = MAX(shape->weight_bytes - shape->expert_bytes - input - own_output, 0);
    costs->layer_experts = round_up(shape->expert_bytes, n_layers) / n_layers;
    costs->layer_weights = round_up(layers, n_layers) / n_layers;
    costs->output_weights = output;
    costs->host_weights = input;
}

/* The widest point of a layer is its feed-forward block: gate, up and their product, beside the
 * residual stream and what is left of attention. */
static int64_t estimated_token_bytes(const struct model_shape *shape)
{
    int64_t attention = (int64_t)shape->head_size * (shape->n_heads + 2 * shape->n_kv_heads);
    int64_t routed = (int64_t)shape->n_experts_used * shape->n_embedding;
    return FLOAT_BYTES * (3 * (int64_t)shape->n_feed_forward + 3 * (int64_t)shape->n_embedding +
                          2 * routed + attention);
}

/* The dry run's buffer is as large as the graph's widest point. Where that is the logits, which
 * libllama reserves for every token, the measure says only that the layers need no more. */
static int64_t activation_token_bytes(const struct model_shape *shape)
{
    int64_t measured = shape->compute_token_bytes, estimated = estimated_token_bytes(shape);
    bool mostly_logits = !shape->is_encoder && measured < 2 * FLOAT_BYTES * shape->n_vocab;
    return !measured ? estimated : mostly_logits ? MIN(estimated, measured) : measured;
}

static int64_t vocabulary_bytes(const struct model_shape *shape)
{
    return shape->vocabulary_bytes ? shape->vocabulary_bytes
                                   : (int64_t)shape->n_vocab * VOCABULARY_TOKEN_BYTES;
}

static int64_t llama_server_bytes(const struct model_shape *shape,
                                  const struct load_settings *settings)
{
    int64_t sequence =
        PLAN_STATE_CHECKPOINTS * shape->state_bytes + (int64_t)shape->n_vocab * CANDIDATE_BYTES;
    int64_t relay = vocabulary_bytes(shape); /* kennel-upstream holds a copy of its own */
    return shape->under_llama_server ? LLAMA_SERVER_BYTES + relay + settings->parallel * sequence
                                     : 0;
}

static int64_t process_bytes(const struct model_shape *shape, const struct load_settings *settings,
                             int64_t cells)
{
    int64_t thread =
        THREAD_BYTES + (int64_t)shape->n_feed_forward * THREAD_COLUMN_BYTES + cells * 4;
    int64_t requests = (int64_t)settings->context *
                       (settings->parallel * REQUEST_TOKEN_BYTES + TOKENIZER_TOKEN_BYTES);
    return WORKER_BYTES + vocabulary_bytes(shape) + settings->threads * thread + requests +
           shape->n_layers * GRAPH_LAYER_BYTES + cells * CELL_BYTES +
           llama_server_bytes(shape, settings) + (settings->n_gpus ? GPU_HOST_RUNTIME_BYTES : 0);
}

int64_t plan_adapter_bytes(const struct model_shape *shape)
{
    int64_t attention = 2 * (int64_t)shape->head_size * (shape->n_heads + shape->n_kv_heads);
    int64_t sides =
        7 * (int64_t)shape->n_embedding + attention + 3 * (int64_t)shape->n_feed_forward;
    return shape->n_layers * sides * ADAPTER_RANK * FLOAT_BYTES;
}

/* Each pool is a context of the engine, with buffers of its own. */
static void add_buffers(const struct model_shape *shape, const struct load_settings *settings,
                        int64_t cells_in_view, struct plan_costs *costs)
{
    int64_t batch = settings->micro_batch, row = FLOAT_BYTES * shape->n_vocab;
    costs->activations += batch * activation_token_bytes(shape);
    costs->mask += batch * cells_in_view * (FLOAT_BYTES + 2); /* built in F32, and cast to F16 */
    costs->gpu_logits += shape->is_encoder ? 0 : batch * row;
    costs->host_logits += settings->embedding ? batch * (row + FLOAT_BYTES * shape->n_embedding)
                                              : settings->max_outputs * row;
    /* A product's input in the weights' type, and two bits for each entry of the mask. */
    costs->host_scratch +=
        batch * MAX(shape->n_feed_forward, shape->n_embedding) * 2 + batch * cells_in_view / 4;
}

struct plan_costs plan_costs(const struct model_shape *shape, const struct load_settings *settings)
{
    struct cache_layout layout = load_settings_layout(settings);
    struct plan_costs costs = {.gpu_process = GPU_RUNTIME_BYTES * (layout.n_pools + 1) / 2};
    add_weights(shape, &costs);

    int64_t n_layers = MAX(shape->n_layers, 1);
    int64_t cells =
        shape->is_encoder ? settings->micro_batch : round_up(layout.n_cells, CELL_PADDING);
    int64_t cache = cells * plan_token_bytes(shape, settings->kv_type) +
                    settings->parallel * shape->state_bytes;
    costs.layer_cache = cache / n_layers;
    costs.layer_adapters = settings->adapter_bytes / n_layers;
    for (const struct slot_pool *pool = layout.pools; pool < layout.pools + layout.n_pools; pool++)
        add_buffers(shape, settings, layout.separate ? pool->n_cells / pool->n_slots : cells,
                    &costs);
    costs.host_process = process_bytes(shape, settings, cells);
    return costs;
}
