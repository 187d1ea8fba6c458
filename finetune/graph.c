/* Shapes are in ggml's order, with T for a row's tokens; several rows lie end to end, and in
 * attention as further heads. d_x is the loss's gradient by x. */
#include "finetune/graph.h"

typedef struct ggml_tensor tensor;

struct builder {
    struct ggml_context *ctx;
    const struct graph_recipe *recipe;
    const struct base *base;
    struct row_graph built;
    int layer;
};

/* What a layer's backward pass needs of its forward pass. */
struct activations {
    tensor *input, *middle, *output;                       /* the residual stream */
    tensor *projected[N_PROJECTIONS], *low[N_PROJECTIONS]; /* each one's x, and its Ax */
    tensor *raw_queries, *raw_keys;                        /* before their norms */
    tensor *queries, *keys, *values, *attention;           /* grouped by KV head */
    tensor *gate, *up;
};

/* Nodes run in the order in which they are emitted, which decides how long each is in memory. */
static tensor *emit(struct builder *b, tensor *node)
{
    ggml_build_forward_expand(b->built.graph, node);
    return node;
}

static tensor *transposed(struct builder *b, tensor *x)
{
    return ggml_cont(b->ctx, ggml_transpose(b->ctx, x));
}

/* x [m, k], y [n, k] -> [m, n] */
static tensor *outer(struct builder *b, tensor *x, tensor *y)
{
    if (b->recipe->has_outer_product)
        return ggml_out_prod(b->ctx, x, y);
    return ggml_mul_mat(b->ctx, transposed(b, x), transposed(b, y));
}

/* x [m, k], y [k, n] -> [m, n] */
static tensor *combine(struct builder *b, tensor *x, tensor *y)
{
    if (b->recipe->has_outer_product)
        return ggml_out_prod(b->ctx, x, ggml_transpose(b->ctx, y));
    return ggml_mul_mat(b->ctx, transposed(b, x), y);
}

/* x [k, m], y [k, n] -> [m, n], for an x that is small beside y. */
static tensor *inner(struct builder *b, tensor *x, tensor *y)
{
    if (b->recipe->has_outer_product)
        return combine(b, transposed(b, x), y);
    return ggml_mul_mat(b->ctx, x, y);
}

static const struct base_layer *layer_of(const struct builder *b)
{
    return &b->base->layers[b->layer];
}

struct lora_pair {
    tensor *a, *b;
};

static struct lora_pair pair_in(struct builder *b, tensor *all, enum projection p)
{
    const struct lora *lora = b->recipe->lora;
    const int64_t *shape = layer_of(b)->projections[p].weights->ne;
    struct lora_place place = lora->places[b->layer][p];
    const size_t size = sizeof(float);
    return (struct lora_pair){
        ggml_view_2d(b->ctx, all, shape[0], lora->rank, shape[0] * size, place.a * size),
        ggml_view_2d(b->ctx, all, shape[1], lora->rank, shape[1] * size, place.b * size),
    };
}

static tensor *apply_frozen(struct builder *b, const struct frozen *frozen, tensor *x)
{
    tensor *y = ggml_mul_mat(b->ctx, frozen->weights, x);
    return frozen->bias ? ggml_add(b->ctx, y, frozen->bias) : y;
}

static tensor *project(struct builder *b, struct activations *kept, enum projection p, tensor *x)
{
    struct lora_pair lora = pair_in(b, b->recipe->values, p);
    kept->projected[p] = x;
    kept->low[p] = inner(b, lora.a, x);
    return ggml_add(b->ctx, apply_frozen(b, &layer_of(b)->projections[p], x),
                    combine(b, lora.b, kept->low[p]));
}

static tensor *project_back(struct builder *b, const struct activations *kept, enum projection p,
                            tensor *d_y)
{
    struct lora_pair lora = pair_in(b, b->recipe->values, p);
    struct lora_pair sums = pair_in(b, b->recipe->gradients, p);
    tensor *d_low = inner(b, lora.b, d_y);
    emit(b, ggml_add_inplace(b->ctx, sums.b, outer(b, d_y, kept->low[p])));
    emit(b, ggml_add_inplace(b->ctx, sums.a, outer(b, kept->projected[p], d_low)));
    return ggml_add(b->ctx, ggml_mul_mat(b->ctx, layer_of(b)->projections[p].transposed, d_y),
                    combine(b, lora.a, d_low));
}

/* Its own backward pass. */
static tensor *scaled(struct builder *b, tensor *x, float factor)
{
    return factor == 1 ? x : ggml_scale(b->ctx, x, factor);
}

/* Without `gains` there is no norm. */
static tensor *norm(struct builder *b, tensor *x, tensor *gains)
{
    return gains ? ggml_mul(b->ctx, ggml_rms_norm(b->ctx, x, b->base->epsilon), gains) : x;
}

static tensor *norm_back(struct builder *b, tensor *d_y, tensor *x, tensor *gains)
{
    if (!gains)
        return d_y;
    tensor *d_normed = ggml_mul(b->ctx, d_y, gains);
    /* ggml before 0.15 would run the next op in place over this input, and get it wrong. */
    ggml_set_output(d_normed);
    return ggml_rms_norm_back(b->ctx, d_normed, x, b->base->epsilon);
}

/* Backward is the same turn by negated positions. */
static tensor *rotate(struct builder *b, tensor *x, tensor *positions)
{
    const float beta_fast = 32, beta_slow = 1;
    const struct base_rope *rope = &b->base->rope;
    return ggml_rope_ext(b->ctx, x, positions, rope->divisors, rope->n_dims, rope->mode,
                         rope->original_context, rope->base, rope->scale, rope->yarn_mix,
                         rope->magnitude, beta_fast, beta_slow);
}

/* [heads * size, T] -> [size, heads, T] */
static tensor *split_heads(struct builder *b, tensor *x)
{
    int size = b->base->head_size;
    return ggml_reshape_3d(b->ctx, x, size, x->ne[0] / size, x->ne[1]);
}

static tensor *join_heads(struct builder *b, tensor *x)
{
    return ggml_reshape_2d(b->ctx, x, x->ne[0] * x->ne[1], x->ne[2]);
}

/* [size, heads, T] -> [size, T * heads / kv_heads, kv_heads]. With the queries that share a head of
 * keys in one matrix, products sum their gradients by themselves. */
static tensor *group(struct builder *b, tensor *x)
{
    int n_groups = b->base->n_kv_heads, n_tokens = b->recipe->n_tokens, n_rows = b->recipe->n_rows;
    tensor *by_row = ggml_reshape_4d(b->ctx, x, x->ne[0], x->ne[1], n_tokens, n_rows);
    tensor *by_head = ggml_cont(b->ctx, ggml_permute(b->ctx, by_row, 0, 2, 1, 3));
    return ggml_reshape_3d(b->ctx, by_head, x->ne[0], x->ne[1] * n_tokens / n_groups,
                           (int64_t)n_groups * n_rows);
}

/* [size, T, heads, rows] */
static tensor *by_head(struct builder *b, tensor *x)
{
    int n_tokens = b->recipe->n_tokens, n_rows = b->recipe->n_rows;
    return ggml_reshape_4d(b->ctx, x, x->ne[0], n_tokens, ggml_nrows(x) / n_tokens / n_rows,
                           n_rows);
}

static tensor *ungroup(struct builder *b, tensor *x)
{
    tensor *by_token = ggml_permute(b->ctx, by_head(b, x), 0, 2, 1, 3);
    return ggml_cont_3d(b->ctx, by_token, x->ne[0], by_token->ne[1],
                        by_token->ne[2] * by_token->ne[3]);
}

static tensor *attend(struct builder *b, struct activations *kept, tensor *x)
{
    const struct base_layer *layer = layer_of(b);
    tensor *positions = b->built.positions;
    kept->raw_queries = split_heads(b, project(b, kept, PROJECT_QUERY, x));
    kept->raw_keys = split_heads(b, project(b, kept, PROJECT_KEY, x));
    kept->values = group(b, split_heads(b, project(b, kept, PROJECT_VALUE, x)));
    kept->queries = group(b, rotate(b, norm(b, kept->raw_queries, layer->query_norm), positions));
    kept->keys = group(b, rotate(b, norm(b, kept->raw_keys, layer->key_norm), positions));
    tensor *scores = inner(b, kept->keys, kept->queries);
    tensor *shares =
        ggml_soft_max_ext(b->ctx, by_head(b, scores), b->built.mask, b->base->score_scale, 0);
    kept->attention = ggml_reshape_3d(b->ctx, shares, scores->ne[0], scores->ne[1], scores->ne[2]);
    tensor *mixed = join_heads(b, ungroup(b, combine(b, kept->values, kept->attention)));
    return project(b, kept, PROJECT_OUTPUT, mixed);
}

/* From the gradient by grouped queries or keys to that by their projection's output. */
static tensor *heads_back(struct builder *b, tensor *d_grouped, tensor *raw, tensor *gains)
{
    tensor *d_normed = rotate(b, ungroup(b, d_grouped), b->built.negated_positions);
    return join_heads(b, norm_back(b, d_normed, raw, gains));
}

static tensor *attend_back(struct builder *b, const struct activations *kept, tensor *d_y)
{
    const struct base_layer *layer = layer_of(b);
    tensor *d_mixed = group(b, split_heads(b, project_back(b, kept, PROJECT_OUTPUT, d_y)));
    tensor *d_values = emit(b, join_heads(b, ungroup(b, outer(b, d_mixed, kept->attention))));
    tensor *d_scores = ggml_soft_max_ext_back(b->ctx, inner(b, kept->values, d_mixed),
                                              kept->attention, b->base->score_scale, 0);
    tensor *d_queries =
        heads_back(b, combine(b, kept->keys, d_scores), kept->raw_queries, layer->query_norm);
    tensor *d_keys =
        heads_back(b, outer(b, kept->queries, d_scores), kept->raw_keys, layer->key_norm);
    tensor *d_x = project_back(b, kept, PROJECT_QUERY, d_queries);
    d_x = ggml_add(b->ctx, d_x, project_back(b, kept, PROJECT_KEY, d_keys));
    return ggml_add(b->ctx, d_x, project_back(b, kept, PROJECT_VALUE, d_values));
}

static tensor *feed_forward(struct builder *b, struct activations *kept, tensor *x)
{
    kept->gate = project(b, kept, PROJECT_GATE, x);
    kept->up = project(b, kept, PROJECT_UP, x);
    return project(b, kept, PROJECT_DOWN, ggml_swiglu_split(b->ctx, kept->gate, kept->up));
}

static tensor *feed_forward_back(struct builder *b, const struct activations *kept, tensor *d_y)
{
    tensor *d_gated = project_back(b, kept, PROJECT_DOWN, d_y);
    tensor *d_up = ggml_swiglu_split(b->ctx, kept->gate, d_gated);
    tensor *d_x = project_back(b, kept, PROJECT_UP, d_up);
    tensor *d_gate = ggml_silu_back(b->ctx, ggml_mul(b->ctx, d_gated, kept->up), kept->gate);
    return ggml_add(b->ctx, d_x, project_back(b, kept, PROJECT_GATE, d_gate));
}

static struct activations layer_forward(struct builder *b, tensor *x)
{
    const struct base_layer *layer = layer_of(b);
    struct activations kept = {.input = x};
    tensor *attended = attend(b, &kept, norm(b, x, layer->attention_norm));
    kept.middle = ggml_add(b->ctx, scaled(b, attended, b->base->residual_scale), x);
    tensor *fed = feed_forward(b, &kept, norm(b, kept.middle, layer->feed_forward_norm));
    kept.output = ggml_add(b->ctx, scaled(b, fed, b->base->residual_scale), kept.middle);
    return kept;
}

static tensor *layer_back(struct builder *b, const struct activations *kept, tensor *d_output)
{
    const struct base_layer *layer = layer_of(b);
    tensor *d_fed = feed_forward_back(b, kept, scaled(b, d_output, b->base->residual_scale));
    tensor *d_middle =
        ggml_add(b->ctx, norm_back(b, d_fed, kept->middle, layer->feed_forward_norm), d_output);
    tensor *d_attended = attend_back(b, kept, scaled(b, d_middle, b->base->residual_scale));
    return ggml_add(b->ctx, norm_back(b, d_attended, kept->input, layer->attention_norm), d_middle);
}

static tensor *chunk_of(struct builder *b, tensor *input, int chunk)
{
    int most = b->recipe->n_logit_rows, first = chunk * most;
    int count = MIN(b->recipe->n_scored - first, most);
    return ggml_view_1d(b->ctx, input, count, first * input->nb[0]);
}

static tensor *as_column(struct builder *b, tensor *x)
{
    return ggml_reshape_2d(b->ctx, x, 1, ggml_nelements(x));
}

/* Cross entropy's gradient by the logits is their softmax, less 1 at the target. */
static tensor *chunk_back(struct builder *b, tensor *x, int chunk)
{
    const struct row_graph *in = &b->built;
    tensor *chances = ggml_soft_max(b->ctx, apply_frozen(b, &b->base->output, x));
    tensor *flat = as_column(b, chances), *targets = chunk_of(b, in->targets, chunk);
    tensor *right = b->built.outputs[chunk] = ggml_get_rows(b->ctx, flat, targets);
    ggml_set_output(right);
    tensor *errors = ggml_add(b->ctx, right, as_column(b, chunk_of(b, in->minus_ones, chunk)));
    tensor *d_logits = ggml_reshape_2d(b->ctx, ggml_set_rows(b->ctx, flat, errors, targets),
                                       chances->ne[0], chances->ne[1]);
    tensor *d_x = ggml_mul_mat(b->ctx, b->base->output.transposed, d_logits);
    return ggml_mul(b->ctx, d_x, as_column(b, chunk_of(b, in->weights, chunk)));
}

static tensor *loss_back(struct builder *b, tensor *x)
{
    tensor *normed = scaled(b, norm(b, x, b->base->output_norm), b->base->logit_scale);
    tensor *d_normed = emit(b, ggml_scale(b->ctx, normed, 0));
    for (int chunk = 0; chunk * b->recipe->n_logit_rows < b->recipe->n_scored; chunk++) {
        tensor *scored = chunk_of(b, b->built.scored, chunk);
        tensor *d_chunk = chunk_back(b, ggml_get_rows(b->ctx, normed, scored), chunk);
        d_normed = emit(b, ggml_set_rows(b->ctx, d_normed, d_chunk, scored));
    }
    return norm_back(b, scaled(b, d_normed, b->base->logit_scale), x, b->base->output_norm);
}

static void choose_tokens(struct builder *b, tensor *x)
{
    tensor *normed = norm(b, x, b->base->output_norm);
    for (int chunk = 0; chunk * b->recipe->n_logit_rows < b->recipe->n_scored; chunk++) {
        tensor *scored = ggml_get_rows(b->ctx, normed, chunk_of(b, b->built.scored, chunk));
        tensor *logits = apply_frozen(b, &b->base->output, scored);
        ggml_set_output(b->built.outputs[chunk] = emit(b, ggml_argmax(b->ctx, logits)));
    }
}

static tensor *new_input(struct builder *b, enum ggml_type type, int64_t width, int64_t n_rows)
{
    tensor *input = ggml_new_tensor_2d(b->ctx, type, width, n_rows);
    ggml_set_input(input);
    return input;
}

static void add_inputs(struct builder *b)
{
    int row_len = b->recipe->n_tokens, n_rows = b->recipe->n_rows;
    int n_tokens = row_len * n_rows, n_scored = b->recipe->n_scored;
    b->built.embeddings = new_input(b, GGML_TYPE_F32, b->base->n_embedding, n_tokens);
    b->built.positions = new_input(b, GGML_TYPE_I32, n_tokens, 1);
    b->built.negated_positions = new_input(b, GGML_TYPE_I32, n_tokens, 1);
    b->built.mask = ggml_new_tensor_4d(b->ctx, GGML_TYPE_F32, row_len, row_len, 1, n_rows);
    ggml_set_input(b->built.mask);
    b->built.scored = new_input(b, GGML_TYPE_I32, n_scored, 1);
    b->built.targets = new_input(b, GGML_TYPE_I32, n_scored, 1);
    b->built.weights = new_input(b, GGML_TYPE_F32, n_scored, 1);
    b->built.minus_ones = new_input(b, GGML_TYPE_F32, n_scored, 1);
}

size_t graph_capacity(const struct base *base)
{
    const size_t per_layer = 590, per_chunk = 24, rest = 64;
    return base->n_layers * per_layer + GRAPH_MAX_CHUNKS * per_chunk + rest;
}

struct row_graph graph_build(struct ggml_context *context, const struct graph_recipe *recipe)
{
    struct builder b = {context, recipe, .base = recipe->base};
    b.built.graph = ggml_new_graph_custom(context, graph_capacity(b.base), false);
    add_inputs(&b);
    struct activations *kept = xcalloc(b.base->n_layers, sizeof(*kept));
    tensor *x = b.built.embeddings;
    for (b.layer = 0; b.layer < b.base->n_layers; b.layer++) {
        kept[b.layer] = layer_forward(&b, x);
        x = emit(&b, kept[b.layer].output);
    }
    if (recipe->only_forward)
        choose_tokens(&b, x);
    tensor *d_x = recipe->only_forward ? NULL : loss_back(&b, x);
    for (b.layer = b.base->n_layers - 1; d_x && b.layer >= 0; b.layer--) {
        if (recipe->checkpointing)
            kept[b.layer] = layer_forward(&b, kept[b.layer].input);
        d_x = layer_back(&b, &kept[b.layer], emit(&b, d_x));
    }
    free(kept);
    return b.built;
}
