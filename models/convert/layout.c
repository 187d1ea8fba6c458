#include "models/convert/layout.h"

#include <stdio.h>

#define MISMATCH REMEDY "check that config.json and the weights belong together"

enum size { NONE, WIDTH, INNER, QUERIES, KEYS, HEAD, VOCAB, POSITIONS, TOKEN_TYPES, ONE, N_SIZES };

enum {
    LLAMA = 1 << ARCH_LLAMA,
    QWEN2 = 1 << ARCH_QWEN2,
    QWEN3 = 1 << ARCH_QWEN3,
    BERT = 1 << ARCH_BERT,
    GRANITE = 1 << ARCH_GRANITE,
    GRANITE4 = 1 << N_ARCHITECTURES,
    PLAIN_MLP = LLAMA | QWEN2 | QWEN3 | GRANITE,
    DECODERS = PLAIN_MLP | GRANITE4,
};

/* A module's ".weight", and its ".bias", which is as long as the weight has rows. */
struct module {
    const char *theirs, *ours;
    unsigned architectures;
    enum size rows, columns; /* NONE columns: a vector */
    unsigned needs_bias, may_have_bias;
    bool is_rotated, stays_f32;
    int half; /* 1 or 2, for a weight that is that half of their rows */
};

static const struct module outer_modules[] = {
    {"embed_tokens", "token_embd", DECODERS, .rows = VOCAB, WIDTH},
    {"norm", "output_norm", DECODERS, .rows = WIDTH},
    {"embeddings.word_embeddings", "token_embd", BERT, .rows = VOCAB, WIDTH},
    {"embeddings.position_embeddings", "position_embd", BERT, POSITIONS, WIDTH, .stays_f32 = true},
    {"embeddings.token_type_embeddings", "token_types", BERT, TOKEN_TYPES, WIDTH,
     .stays_f32 = true},
    {"embeddings.LayerNorm", "token_embd_norm", BERT, WIDTH, .needs_bias = BERT},
};

static const struct module output_module = {"lm_head", "output", DECODERS, .rows = VOCAB, WIDTH};

static const struct module rerank_modules[] = {
    {"pooler.dense", "cls", BERT, WIDTH, WIDTH, .needs_bias = BERT, .stays_f32 = true},
    {"classifier", "cls.output", BERT, ONE, WIDTH, .needs_bias = BERT, .stays_f32 = true},
};

static const struct module layer_modules[] = {
    {"input_layernorm", "attn_norm", DECODERS, .rows = WIDTH},
    {"self_attn.q_proj", "attn_q", DECODERS, QUERIES, WIDTH, QWEN2, LLAMA, .is_rotated = true},
    {"self_attn.k_proj", "attn_k", DECODERS, KEYS, WIDTH, QWEN2, LLAMA, .is_rotated = true},
    {"self_attn.v_proj", "attn_v", DECODERS, KEYS, WIDTH, QWEN2, .may_have_bias = LLAMA},
    {"self_attn.o_proj", "attn_output", DECODERS, WIDTH, QUERIES, .may_have_bias = LLAMA},
    {"self_attn.q_norm", "attn_q_norm", QWEN3, .rows = HEAD},
    {"self_attn.k_norm", "attn_k_norm", QWEN3, .rows = HEAD},
    {"post_attention_layernorm", "ffn_norm", DECODERS, .rows = WIDTH},
    {"mlp.gate_proj", "ffn_gate", PLAIN_MLP, INNER, WIDTH, .may_have_bias = LLAMA},
    {"mlp.up_proj", "ffn_up", PLAIN_MLP, INNER, WIDTH, .may_have_bias = LLAMA},
    {"mlp.down_proj", "ffn_down", PLAIN_MLP, WIDTH, INNER, .may_have_bias = LLAMA},
    {"shared_mlp.input_linear", "ffn_gate", GRANITE4, INNER, WIDTH, .half = 1},
    {"shared_mlp.input_linear", "ffn_up", GRANITE4, INNER, WIDTH, .half = 2},
    {"shared_mlp.output_linear", "ffn_down", GRANITE4, .rows = WIDTH, INNER},
    {"attention.self.query", "attn_q", BERT, QUERIES, WIDTH, .needs_bias = BERT},
    {"attention.self.key", "attn_k", BERT, KEYS, WIDTH, .needs_bias = BERT},
    {"attention.self.value", "attn_v", BERT, KEYS, WIDTH, .needs_bias = BERT},
    {"attention.output.dense", "attn_output", BERT, WIDTH, QUERIES, .needs_bias = BERT},
    {"attention.output.LayerNorm", "attn_output_norm", BERT, WIDTH, .needs_bias = BERT},
    {"intermediate.dense", "ffn_up", BERT, INNER, WIDTH, .needs_bias = BERT},
    {"output.dense", "ffn_down", BERT, WIDTH, INNER, .needs_bias = BERT},
    {"output.LayerNorm", "layer_output_norm", BERT, WIDTH, .needs_bias = BERT},
};

struct planner {
    struct layout *layout;
    const struct hyperparameters *figures;
    const struct safetensors *files;
    unsigned architecture; /* its bit */
    enum ggml_type matrix_type;
    int64_t sizes[N_SIZES];
    bool *is_used;                       /* for each of the files' tensors */
    char their_layer[32], our_layer[16]; /* the prefixes of the layer at hand */
};

/* A model with a head puts one of these before the names of its body. */
static const char *bare_name(const char *name)
{
    if (str_starts_with(name, "model.") || str_starts_with(name, "bert."))
        return strchr(name, '.') + 1;
    return name;
}

static const struct stored_tensor *take(struct planner *planner, const struct module *module,
                                        const char *part)
{
    char name[128];
    snprintf(name, sizeof name, "%s%s.%s", planner->their_layer, module->theirs, part);
    for (size_t i = 0; i < planner->files->count; i++)
        if (str_eq(bare_name(planner->files->tensors[i].name), name)) {
            planner->is_used[i] = true;
            return &planner->files->tensors[i];
        }
    return NULL;
}

static int check_source(const struct planned_tensor *tensor, int64_t n_rows, struct err *err)
{
    const struct stored_tensor *source = tensor->source;
    if (source->type == STORED_OTHER)
        return fail_as(err, ERR_MODEL_INVALID,
                       "%s is stored as %s, and Kennel converts BF16, F16 and F32" REMEDY
                       "use the model's "
                       "unquantized weights, or a GGUF",
                       source->name, source->type_name);
    int64_t n_columns = source->n_dims == 1 ? 1 : source->dims[1];
    if (source->n_dims != (tensor->is_vector ? 1 : 2) || source->dims[0] != n_rows ||
        n_columns != tensor->n_columns)
        return fail_as(err, ERR_MODEL_INVALID,
                       "%s is %lld by %lld, where config.json implies %lld by %lld" MISMATCH,
                       source->name, (long long)source->dims[0], (long long)n_columns,
                       (long long)n_rows, (long long)tensor->n_columns);
    return 0;
}

static int add_tensor(struct planner *planner, const struct module *module, const char *part,
                      const struct stored_tensor *source, struct err *err)
{
    if (!source)
        return fail_as(err, ERR_MODEL_INVALID, "the weights lack %s%s.%s" MISMATCH,
                       planner->their_layer, module->theirs, part);
    struct planned_tensor *tensor = ARRAY_PUSH(planner->layout->tensors, planner->layout->count);
    snprintf(tensor->name, sizeof tensor->name, "%s%s.%s", planner->our_layer, module->ours, part);
    tensor->source = source;
    tensor->is_vector = module->columns == NONE || str_eq(part, "bias");
    tensor->n_rows = planner->sizes[module->rows];
    tensor->n_columns = tensor->is_vector ? 1 : planner->sizes[module->columns];
    tensor->type = planner->matrix_type;
    if (tensor->is_vector || module->stays_f32)
        tensor->type = GGML_TYPE_F32;
    else if (tensor->n_columns % ggml_blck_size(tensor->type))
        tensor->type = GGML_TYPE_F16;
    if (module->is_rotated && planner->figures->architecture->rotates_neighbours)
        tensor->interleaved_rows = planner->figures->head_size;
    tensor->first_row = module->half == 2 ? tensor->n_rows : 0;
    return check_source(tensor, tensor->n_rows * (module->half ? 2 : 1), err);
}

/* The first BERT checkpoints say gamma and beta. */
static int add_module(struct planner *planner, const struct module *module, struct err *err)
{
    unsigned architecture = planner->architecture;
    if (!(module->architectures & architecture))
        return 0;
    const struct stored_tensor *weight = take(planner, module, "weight");
    if (add_tensor(planner, module, "weight", weight ? weight : take(planner, module, "gamma"),
                   err) < 0)
        return -1;
    if (!((module->needs_bias | module->may_have_bias) & architecture))
        return 0;
    const struct stored_tensor *bias = take(planner, module, "bias");
    if (!bias)
        bias = take(planner, module, "beta");
    return bias || module->needs_bias & architecture
               ? add_tensor(planner, module, "bias", bias, err)
               : 0;
}

static int add_modules(struct planner *planner, const struct module *modules, size_t count,
                       struct err *err)
{
    for (size_t i = 0; i < count; i++)
        if (add_module(planner, &modules[i], err) < 0)
            return -1;
    return 0;
}

static int add_layers(struct planner *planner, struct err *err)
{
    const char *layers =
        planner->figures->architecture->id == ARCH_BERT ? "encoder.layer" : "layers";
    for (int layer = 0; layer < planner->figures->n_layers; layer++) {
        snprintf(planner->their_layer, sizeof planner->their_layer, "%s.%d.", layers, layer);
        snprintf(planner->our_layer, sizeof planner->our_layer, "blk.%d.", layer);
        if (add_modules(planner, layer_modules, ARRAY_LEN(layer_modules), err) < 0)
            return -1;
    }
    return 0;
}

static struct planned_tensor *planned(const struct layout *layout, const char *name)
{
    struct planned_tensor *tensor = layout->tensors;
    while (!str_eq(tensor->name, name))
        tensor++;
    return tensor;
}

static int add_reranking(struct planner *planner, struct err *err)
{
    struct planned_tensor *tokens = planned(planner->layout, "token_embd.weight");
    tokens->token_types = planned(planner->layout, "token_types.weight")->source;
    tokens->n_rows *= 2;
    return add_modules(planner, rerank_modules, ARRAY_LEN(rerank_modules), err);
}

/* Buffers, BERT's pretraining heads, and a tied copy of the embeddings. */
static bool is_dispensable(const char *name)
{
    return str_ends_with(name, ".inv_freq") || str_ends_with(name, ".position_ids") ||
           str_starts_with(name, "pooler.") || str_starts_with(name, "cls.") ||
           str_eq(name, "lm_head.weight");
}

static int check_none_left(const struct planner *planner, struct err *err)
{
    for (size_t i = 0; i < planner->files->count; i++) {
        const char *name = planner->files->tensors[i].name;
        if (!planner->is_used[i] && !is_dispensable(bare_name(name)))
            return fail_as(err, ERR_MODEL_INVALID,
                           "the weights have %.200s, for which the architecture has no place" REMEDY
                           "check "
                           "config.json, or use a GGUF of the model",
                           name);
    }
    return 0;
}

int layout_plan(struct layout *layout, const struct hyperparameters *figures,
                const struct safetensors *files, enum ggml_type matrix_type, struct err *err)
{
    struct planner planner = {
        .layout = layout,
        .figures = figures,
        .files = files,
        .architecture = figures->has_shared_mlp ? GRANITE4 : 1u << figures->architecture->id,
        .matrix_type = matrix_type,
        .sizes[WIDTH] = figures->width,
        .sizes[INNER] = figures->n_feed_forward,
        .sizes[QUERIES] = figures->n_heads * figures->head_size,
        .sizes[KEYS] = figures->n_kv_heads * figures->head_size,
        .sizes[HEAD] = figures->head_size,
        .sizes[VOCAB] = figures->n_vocab,
        .sizes[POSITIONS] = figures->n_positions,
        .sizes[TOKEN_TYPES] = figures->n_token_types,
        .sizes[ONE] = 1,
        .is_used = xcalloc(files->count, sizeof(bool)),
    };
    if (figures->has_rope_factors)
        *ARRAY_PUSH(layout->tensors, layout->count) = (struct planned_tensor){
            .name = "rope_freqs.weight",
            .values = figures->rope_factors,
            .n_rows = figures->head_size / 2,
            .n_columns = 1,
            .is_vector = true,
            .type = GGML_TYPE_F32,
        };
    bool failed = add_modules(&planner, outer_modules, ARRAY_LEN(outer_modules), err) < 0 ||
                  (figures->has_output && add_module(&planner, &output_module, err) < 0) ||
                  (figures->reranks && add_reranking(&planner, err) < 0) ||
                  add_layers(&planner, err) < 0 || check_none_left(&planner, err) < 0;
    free(planner.is_used);
    return failed ? -1 : 0;
}

void layout_release(struct layout *layout)
{
    free(layout->tensors);
    *layout = (struct layout){0};
}
