#include "models/gguf/inspect.h"

#include <ctype.h>
#include <llama.h>

#include "lib/card/engine.h"
#include "lib/common/file.h"
#include "lib/common/split_name.h"
#include "lib/engine/dry_run.h"
#include "lib/prompt/chat_format.h"
#include "lib/prompt/fim_family.h"
#include "models/disk.h"
#include "models/gguf/metadata.h"
#include "models/gguf/tokenizer_json.h"

struct weights {
    int64_t n_parameters;
    int64_t n_of_type[GGML_TYPE_COUNT];
};

/* The mixtures, which no single tensor type names. */
static const char *const file_type_names[] = {
    [LLAMA_FTYPE_MOSTLY_Q2_K] = "Q2_K",     [LLAMA_FTYPE_MOSTLY_Q3_K_S] = "Q3_K_S",
    [LLAMA_FTYPE_MOSTLY_Q3_K_M] = "Q3_K_M", [LLAMA_FTYPE_MOSTLY_Q3_K_L] = "Q3_K_L",
    [LLAMA_FTYPE_MOSTLY_Q4_K_S] = "Q4_K_S", [LLAMA_FTYPE_MOSTLY_Q4_K_M] = "Q4_K_M",
    [LLAMA_FTYPE_MOSTLY_Q5_K_S] = "Q5_K_S", [LLAMA_FTYPE_MOSTLY_Q5_K_M] = "Q5_K_M",
};

static int check_is_model(const struct gguf_context *gguf, const char *path, struct err *err)
{
    const char *architecture = metadata_str(gguf, "general.architecture", NULL);
    if (metadata_int(gguf, "split.no", 0) > 0)
        return fail_as(err, ERR_MODEL_INVALID,
                       "%s is a later part of a split model" REMEDY "give the part numbered 00001",
                       path);
    if (metadata_int(gguf, "split.count", 1) > split_name_parse(path).n_parts)
        return fail_as(err, ERR_MODEL_INVALID,
                       "%s is the first part of a split model" REMEDY
                       "name the parts NAME-00001-of-0000N.gguf "
                       "and so on, in one folder",
                       path);
    if (str_eq(metadata_str(gguf, "general.type", NULL), "adapter"))
        return fail_as(err, ERR_MODEL_INVALID,
                       "%s is an adapter" REMEDY "give the model that it was trained on", path);
    if (str_eq(architecture, "clip"))
        return fail_as(err, ERR_MODEL_INVALID,
                       "%s is a model's image projector" REMEDY "give the language model itself",
                       path);
    if (!architecture || gguf_find_key(gguf, "tokenizer.ggml.tokens") < 0)
        return fail_as(err, ERR_MODEL_INVALID,
                       "%s has no architecture or no vocabulary" REMEDY
                       "give the GGUF of a language model",
                       path);
    return 0;
}

static void count_weights(const struct gguf_context *gguf, struct weights *weights)
{
    for (int64_t i = 0; i < gguf_get_n_tensors(gguf); i++) {
        enum ggml_type type = gguf_get_tensor_type(gguf, i);
        int64_t blocks = (int64_t)(gguf_get_tensor_size(gguf, i) / ggml_type_size(type));
        weights->n_parameters += blocks * ggml_blck_size(type);
        weights->n_of_type[type] += blocks * ggml_blck_size(type);
    }
}

static int count_later_parts(const char *first_path, struct weights *weights, struct err *err)
{
    for (int part = 2; part <= split_name_parse(first_path).n_parts; part++) {
        char *path = split_name_of_part(first_path, part);
        struct gguf_context *gguf = metadata_open(path, err);
        free(path);
        if (!gguf)
            return -1;
        count_weights(gguf, weights);
        gguf_free(gguf);
    }
    return 0;
}

static void read_quantization(const struct gguf_context *gguf, const struct weights *weights,
                              struct card *card)
{
    uint64_t file_type = metadata_int(gguf, "general.file_type", -1);
    const char *mixture =
        file_type < ARRAY_LEN(file_type_names) ? file_type_names[file_type] : NULL;
    enum ggml_type commonest = 0;
    for (enum ggml_type type = 0; type < GGML_TYPE_COUNT; type++)
        if (weights->n_of_type[type] > weights->n_of_type[commonest])
            commonest = type;
    STR_COPY(card->quantization, mixture ? mixture : ggml_type_name(commonest));
    for (char *at = card->quantization; *at; at++)
        *at = (char)toupper((unsigned char)*at);
}

static bool has_token(void *tokens, const char *spelling)
{
    return token_table_find(tokens, spelling, strlen(spelling)) >= 0;
}

static void read_vocabulary(const struct gguf_context *gguf, struct card *card,
                            struct buf *tokenizer_json)
{
    struct token_table tokens;
    token_table_from_gguf(&tokens, gguf);
    const struct fim_family *family = fim_family_detect(has_token, &tokens);
    STR_COPY(card->fim_family, family ? family->name : "");
    STR_COPY(card->bos,
             token_table_spelling(&tokens, metadata_int(gguf, "tokenizer.ggml.bos_token_id", -1)));
    STR_COPY(card->eos,
             token_table_spelling(&tokens, metadata_int(gguf, "tokenizer.ggml.eos_token_id", -1)));
    if (tokenizer_json)
        tokenizer_json_write(gguf, &tokens, tokenizer_json);
    token_table_release(&tokens);
}

static unsigned read_roles(const struct gguf_context *gguf, struct card *card)
{
    char *key = xasprintf("%s.pooling_type", card->architecture);
    int64_t pooling = metadata_int(gguf, key, LLAMA_POOLING_TYPE_NONE);
    free(key);
    /* The GGUFs of many rerankers name no pooling. */
    card->reranks =
        pooling == LLAMA_POOLING_TYPE_RANK ||
        (pooling == LLAMA_POOLING_TYPE_NONE && gguf_find_tensor(gguf, "cls.weight") >= 0);
    if (pooling > LLAMA_POOLING_TYPE_NONE || card->shape.is_encoder)
        return ROLE_BIT(ROLE_EMBEDDING);
    return ROLE_BIT(ROLE_COMPLETION) | (card->has_chat_template ? ROLE_BIT(ROLE_CHAT) : 0);
}

/* A model that is newer than our libllama is taken on trust only if a newer server is at hand. */
static int read_shape(struct card *card, struct err *err)
{
    if (dry_run_shape(card->path, &card->shape, err) == 0)
        return 0;
    if (!strstr(err->message, "unknown model architecture") &&
        !strstr(err->message, "unknown pre-tokenizer") &&
        !strstr(err->message, "unknown tokenizer"))
        return -1;
    if (llama_server_is_packaged())
        return fail_as(err, ERR_MODEL_INVALID,
                       "%s" REMEDY
                       "if a newer llama.cpp knows it, start Kennel with --llama-server FILE, "
                       "naming its llama-server",
                       err->message);
    card->misfit = MISFIT_ARCHITECTURE;
    return dry_run_estimate(card->path, &card->shape, err);
}

static enum misfit misfit_of(const struct card *card, const char *template)
{
    struct llama_chat_message turn = {"user", "hello"};
    if (card->misfit == MISFIT_ARCHITECTURE)
        return MISFIT_ARCHITECTURE;
    if (card->shape.state_bytes > 0)
        return MISFIT_STATE;
    if (str_empty(template) || chat_format_of(template))
        return MISFIT_NONE;
    bool lays_out_turns = llama_chat_apply_template(template, &turn, 1, true, NULL, 0) >= 0;
    return lays_out_turns ? MISFIT_TOOLS : MISFIT_TEMPLATE;
}

static int read_model(const struct gguf_context *gguf, struct card *card,
                      struct buf *tokenizer_json, struct err *err)
{
    struct weights weights = {0};
    count_weights(gguf, &weights);
    if (check_is_model(gguf, card->path, err) < 0 ||
        count_later_parts(card->path, &weights, err) < 0 || read_shape(card, err) < 0)
        return -1;

    STR_COPY(card->architecture, metadata_str(gguf, "general.architecture", ""));
    if (!card->licence[0])
        STR_COPY(card->licence, metadata_str(gguf, "general.license", ""));
    card->n_parameters = weights.n_parameters;
    const char *template = metadata_str(gguf, "tokenizer.chat_template", NULL);
    card->has_chat_template = !str_empty(template);
    card->lists_tools = template && strstr(template, "tools");
    card->reasons = template && (strstr(template, "think") || strstr(template, "reasoning"));
    card->misfit = misfit_of(card, template);
    card->roles = read_roles(gguf, card);
    read_quantization(gguf, &weights, card);
    read_vocabulary(gguf, card, tokenizer_json);
    return 0;
}

int inspect_gguf(struct card *card, struct buf *tokenizer_json, struct err *err)
{
    /* Taken first, so that a file that changes while it is read counts as changed. */
    card->file_bytes = disk_file_bytes(card->path);
    card->modified_ms = disk_modified_ms(card->path);
    struct gguf_context *gguf = metadata_open(card->path, err);
    if (!gguf)
        return -1;
    int rc = read_model(gguf, card, tokenizer_json, err);
    gguf_free(gguf);
    return rc;
}
