#include "models/convert/architecture.h"

#include <llama.h>
#include <math.h>
#include <stdio.h>

#include "lib/card/card.h"

#define MAX_LAYERS 512
#define MAX_WIDTH (1 << 18)
#define MAX_TOKENS (1 << 22)
#define MAX_POSITIONS (1 << 26)
#define USE_A_GGUF REMEDY "use a GGUF of the model"

struct reading {
    const struct json *config;
    struct hyperparameters *figures;
    struct gguf_context *gguf;
};

struct key {
    char text[96];
};

static struct key key_of(const struct reading *reading, const char *name)
{
    struct key key;
    snprintf(key.text, sizeof key.text, "%s.%s", reading->figures->architecture->name, name);
    return key;
}

static void set_count(const struct reading *reading, const char *name, int value)
{
    gguf_set_val_u32(reading->gguf, key_of(reading, name).text, value);
}

static void set_real(const struct reading *reading, const char *name, double value)
{
    gguf_set_val_f32(reading->gguf, key_of(reading, name).text, (float)value);
}

static int read_kind(const struct reading *reading, struct err *err)
{
    const char *type = json_str(reading->config, "model_type", "");
    /* Granite 4 has one type, with or without experts and Mamba layers. */
    reading->figures->has_shared_mlp = str_eq(type, "granitemoehybrid");
    if (reading->figures->has_shared_mlp)
        type = "granite";
    reading->figures->architecture = architecture_find(type);
    if (!reading->config)
        return fail_invalid(err, "the file is missing" USE_A_GGUF);
    if (!reading->figures->architecture)
        return fail_invalid(
            err, "its \"model_type\" is \"%.60s\", and Kennel converts only %s" USE_A_GGUF, type,
            architecture_names(false).text);
    gguf_set_val_str(reading->gguf, "general.architecture", type);
    return 0;
}

static bool is_all_attention(const struct json *config)
{
    JSON_EACH (type, json_get(config, "layer_types"))
        if (!str_ends_with(json_as_str(type, ""), "attention"))
            return false;
    return true;
}

static int check_is_plain(const struct reading *reading, struct err *err)
{
    const struct json *config = reading->config;
    bool is_bert = reading->figures->architecture->id == ARCH_BERT;
    const char *activation = is_bert ? "gelu" : "silu", *positions = is_bert ? "absolute" : "rope";
    const char *setting = NULL;
    if (json_get(config, "quantization_config"))
        setting = "quantization_config";
    else if (!str_starts_with(json_str(config, "hidden_act", activation), activation))
        setting = "hidden_act";
    else if (json_int(config, "num_local_experts", 0) > 0)
        setting = "num_local_experts";
    else if (!is_all_attention(config))
        setting = "layer_types";
    else if (!str_eq(json_str(config, "position_embedding_type",
                              reading->figures->has_shared_mlp ? "none" : positions),
                     positions))
        setting = "position_embedding_type";
    else if (json_bool(config, "use_sliding_window", false))
        setting = "use_sliding_window";
    else if (json_number(config, "partial_rotary_factor", 1) != 1)
        setting = "partial_rotary_factor";
    return setting ? fail_invalid(err, "Kennel cannot convert a model with this \"%s\"" USE_A_GGUF,
                                  setting)
                   : 0;
}

/* Keeps *out for an absent key, unless it is 0. */
static int read_size(const struct reading *reading, const char *key, int max, int *out,
                     struct err *err)
{
    if (json_read_int(reading->config, key, 1, max, out, err) < 0)
        return -1;
    return *out ? 0 : fail_invalid(err, "\"%s\" is missing", key);
}

static int read_sizes(const struct reading *reading, struct err *err)
{
    struct hyperparameters *figures = reading->figures;
    if (read_size(reading, "num_hidden_layers", MAX_LAYERS, &figures->n_layers, err) < 0 ||
        read_size(reading, "hidden_size", MAX_WIDTH, &figures->width, err) < 0 ||
        read_size(reading,
                  figures->has_shared_mlp ? "shared_intermediate_size" : "intermediate_size",
                  MAX_WIDTH, &figures->n_feed_forward, err) < 0 ||
        read_size(reading, "num_attention_heads", MAX_HEAD_SIZE, &figures->n_heads, err) < 0 ||
        read_size(reading, "vocab_size", MAX_TOKENS, &figures->n_vocab, err) < 0 ||
        read_size(reading, "max_position_embeddings", MAX_POSITIONS, &figures->n_positions, err) <
            0)
        return -1;
    figures->n_kv_heads = figures->n_heads;
    figures->head_size =
        figures->architecture->id == ARCH_QWEN3 ? 128 : figures->width / figures->n_heads;
    figures->n_token_types = 2;
    if (read_size(reading, "num_key_value_heads", figures->n_heads, &figures->n_kv_heads, err) <
            0 ||
        read_size(reading, "head_dim", MAX_HEAD_SIZE, &figures->head_size, err) < 0 ||
        read_size(reading, "type_vocab_size", MAX_TOKENS, &figures->n_token_types, err) < 0)
        return -1;
    if (figures->n_heads % figures->n_kv_heads || figures->head_size % 2 ||
        figures->head_size > MAX_HEAD_SIZE)
        return fail_invalid(err, "%d heads of size %d cannot share %d key-value heads",
                            figures->n_heads, figures->head_size, figures->n_kv_heads);

    set_count(reading, "block_count", figures->n_layers);
    set_count(reading, "context_length", figures->n_positions);
    set_count(reading, "embedding_length", figures->width);
    set_count(reading, "feed_forward_length", figures->n_feed_forward);
    set_count(reading, "attention.head_count", figures->n_heads);
    set_count(reading, "attention.head_count_kv", figures->n_kv_heads);
    set_count(reading, "attention.key_length", figures->head_size);
    set_count(reading, "attention.value_length", figures->head_size);
    return 0;
}

/* A frequency that turns less than `low` times in the original context is slowed by the whole
 * factor, one that turns over `high` times is kept, and those between are blended. */
static int read_llama3_scaling(const struct reading *reading, const struct json *scaling,
                               double base, struct err *err)
{
    struct hyperparameters *figures = reading->figures;
    double factor = json_number(scaling, "factor", 8);
    double low = json_number(scaling, "low_freq_factor", 1);
    double high = json_number(scaling, "high_freq_factor", 4);
    double context = json_number(scaling, "original_max_position_embeddings", 8192);
    if (figures->architecture->id != ARCH_LLAMA || high <= low)
        return fail_invalid(err, "its llama3 rope scaling is not one that Kennel knows" USE_A_GGUF);
    figures->has_rope_factors = true;
    for (int i = 0; i < figures->head_size / 2; i++) {
        double turns = context * pow(base, -2.0 * i / figures->head_size) / (2 * M_PI);
        double kept = CLAMP((turns - low) / (high - low), 0, 1);
        figures->rope_factors[i] = (float)(1 / ((1 - kept) / factor + kept));
    }
    return 0;
}

static int read_yarn_scaling(const struct reading *reading, const struct json *scaling,
                             double factor, struct err *err)
{
    int original = reading->figures->n_positions;
    if (json_read_int(scaling, "original_max_position_embeddings", 1, MAX_POSITIONS, &original,
                      err) < 0)
        return -1;
    if (json_get(scaling, "attention_factor") || json_get(scaling, "mscale") ||
        json_number(scaling, "beta_fast", 32) != 32 || json_number(scaling, "beta_slow", 1) != 1)
        return fail_invalid(
            err, "Kennel converts yarn rope scaling only with its usual settings" USE_A_GGUF);
    set_count(reading, "rope.scaling.original_context_length", original);
    set_count(reading, "context_length",
              (int)CLAMP(original * factor, reading->figures->n_positions, MAX_POSITIONS));
    return 0;
}

static int read_rope(const struct reading *reading, struct err *err)
{
    /* transformers 5 moved the base and the scaling into one object. */
    const struct json *scaling = json_get(reading->config, "rope_parameters");
    if (!scaling)
        scaling = json_get(reading->config, "rope_scaling");
    const char *type = json_str(scaling, "rope_type", json_str(scaling, "type", "default"));
    double base = 10000, factor = 1;
    if (json_read_number(reading->config, "rope_theta", 1, 1e12, &base, err) < 0 ||
        json_read_number(scaling, "rope_theta", 1, 1e12, &base, err) < 0 ||
        json_read_number(scaling, "factor", 1, 1e4, &factor, err) < 0)
        return -1;
    set_real(reading, "rope.freq_base", base);
    set_count(reading, "rope.dimension_count", reading->figures->head_size);

    /* Dynamic scaling does nothing within the trained context. */
    if (str_eq(type, "default") || str_eq(type, "dynamic"))
        return 0;
    if (str_eq(type, "llama3"))
        return read_llama3_scaling(reading, scaling, base, err);
    if (!str_eq(type, "linear") && !str_eq(type, "yarn"))
        return fail_invalid(err, "Kennel cannot convert \"%.60s\" rope scaling" USE_A_GGUF, type);
    gguf_set_val_str(reading->gguf, key_of(reading, "rope.scaling.type").text, type);
    set_real(reading, "rope.scaling.factor", factor);
    return str_eq(type, "yarn") ? read_yarn_scaling(reading, scaling, factor, err) : 0;
}

static int read_multipliers(const struct reading *reading, struct err *err)
{
    static const char *const names[][2] = {
        {"attention_multiplier", "attention.scale"},
        {"embedding_multiplier", "embedding_scale"},
        {"residual_multiplier", "residual_scale"},
        {"logits_scaling", "logit_scale"},
    };
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        double value = 1;
        if (json_read_number(reading->config, names[i][0], 1e-6, 1e6, &value, err) < 0)
            return -1;
        set_real(reading, names[i][1], value);
    }
    return 0;
}

static int read_decoder(const struct reading *reading, struct err *err)
{
    double epsilon = 1e-6;
    if (json_read_number(reading->config, "rms_norm_eps", 0, 1, &epsilon, err) < 0)
        return -1;
    set_real(reading, "attention.layer_norm_rms_epsilon", epsilon);
    reading->figures->has_output = !json_bool(reading->config, "tie_word_embeddings", false);
    if (reading->figures->architecture->has_multipliers && read_multipliers(reading, err) < 0)
        return -1;
    return read_rope(reading, err);
}

static int read_encoder(const struct reading *reading, struct err *err)
{
    double epsilon = 1e-12;
    if (json_read_number(reading->config, "layer_norm_eps", 0, 1, &epsilon, err) < 0)
        return -1;
    set_real(reading, "attention.layer_norm_epsilon", epsilon);
    gguf_set_val_bool(reading->gguf, key_of(reading, "attention.causal").text, false);
    gguf_set_val_u32(reading->gguf, "tokenizer.ggml.token_type_count",
                     reading->figures->n_token_types);
    /* What sentence-transformers does with a plain encoder. */
    set_count(reading, "pooling_type", LLAMA_POOLING_TYPE_MEAN);
    const char *class = json_as_str(json_first(json_get(reading->config, "architectures")), "");
    reading->figures->reranks = str_ends_with(class, "ForSequenceClassification");
    if (!reading->figures->reranks)
        return 0;
    if (json_count(json_get(reading->config, "id2label")) != 1 ||
        reading->figures->n_token_types != 2)
        return fail_invalid(
            err, "it is a classifier, where a reranker has one label and two types of token");
    set_count(reading, "pooling_type", LLAMA_POOLING_TYPE_RANK);
    gguf_set_val_u32(reading->gguf, RERANK_OFFSET_KEY, reading->figures->n_vocab);
    return 0;
}

/* Normalising is the server's job, and any other step would change the vector. */
static int check_modules(const struct json *modules, struct err *err)
{
    JSON_EACH (module, modules) {
        const char *type = json_str(module, "type", "");
        if (!str_ends_with(type, ".Transformer") && !str_ends_with(type, ".Pooling") &&
            !str_ends_with(type, ".Normalize"))
            return fail_as(
                err, ERR_MODEL_INVALID,
                "modules.json has the step %.100s, which Kennel cannot convert" USE_A_GGUF, type);
    }
    return 0;
}

static int read_pooling(const struct reading *reading, const struct json *pooling, struct err *err)
{
    /* In the order of llama_pooling_type, as sentence-transformers has spelt them over time. */
    static const char *const modes[] = {"mean", "cls", "lasttoken"};
    static const char *const flags[] = {"pooling_mode_mean_tokens", "pooling_mode_cls_token",
                                        "pooling_mode_lasttoken"};
    int index = str_index(modes, ARRAY_LEN(modes), json_str(pooling, "pooling_mode", ""));
    int n_chosen = index >= 0;
    JSON_EACH (flag, json_type(pooling) == JSON_OBJECT ? pooling : NULL)
        if (str_starts_with(json_key(flag), "pooling_mode_") && json_as_bool(flag, false)) {
            index = str_index(flags, ARRAY_LEN(flags), json_key(flag));
            n_chosen++;
        }
    if (n_chosen != 1 || index < 0)
        return fail_as(err, ERR_MODEL_INVALID,
                       "1_Pooling/config.json does not choose just one of mean, CLS and last-token "
                       "pooling" REMEDY "choose another model");
    set_count(reading, "pooling_type", LLAMA_POOLING_TYPE_MEAN + index);
    reading->figures->has_output = false;
    return 0;
}

int architecture_read(const struct checkpoint *checkpoint, struct hyperparameters *figures,
                      struct gguf_context *gguf, struct err *err)
{
    struct reading reading = {checkpoint->config, figures, gguf};
    *figures = (struct hyperparameters){0};
    if (read_kind(&reading, err) < 0 || check_is_plain(&reading, err) < 0 ||
        read_sizes(&reading, err) < 0 ||
        (figures->architecture->id == ARCH_BERT ? read_encoder : read_decoder)(&reading, err) < 0)
        return fail_as(err, ERR_MODEL_INVALID, "config.json: %s", err->message);
    if (check_modules(checkpoint->modules, err) < 0)
        return -1;
    return checkpoint->pooling ? read_pooling(&reading, checkpoint->pooling, err) : 0;
}
