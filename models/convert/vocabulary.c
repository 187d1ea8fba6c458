#include "models/convert/vocabulary.h"

#include <llama.h>
#include <stdio.h>

#include "models/pretokenizer.h"
#include "models/token_table.h"

#define USE_A_GGUF REMEDY "use a GGUF of the model"
#define UNMERGED_SCORE (-1e9f)

struct vocabulary_source {
    const struct checkpoint *checkpoint;
    const struct json *tokenizer, *model;
    struct token_table tokens;
    struct gguf_context *gguf;
};

/* A step of that type: `step` itself, or one inside a sequence of them. */
static const struct json *find_step(const struct json *step, const char *type)
{
    static const char *const lists[] = {"normalizers", "pretokenizers", "processors"};
    if (str_eq(json_str(step, "type", NULL), type))
        return step;
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        JSON_EACH (inner, json_get(step, lists[i]))
            if (str_eq(json_str(inner, "type", NULL), type))
                return inner;
    return NULL;
}

static int place_token(struct token_table *tokens, int64_t id, const char *spelling, int type,
                       struct err *err)
{
    if (!spelling || id < 0 || (size_t)id >= tokens->count)
        return fail_invalid(
            err,
            "the token \"%.60s\" has the id %lld, and the model has %zu tokens" REMEDY "use "
            "the tokenizer that belongs to the model",
            spelling ? spelling : "", (long long)id, tokens->count);
    str_assign(&tokens->spellings[id], spelling);
    tokens->types[id] = type;
    return 0;
}

/* Qwen marks its FIM and tool markers as not special, yet only the latter may show in a reply. */
static int type_of_added(const struct json *added)
{
    const char *content = json_str(added, "content", "");
    bool looks_special = (str_starts_with(content, "<|") && str_ends_with(content, "|>")) ||
                         (str_starts_with(content, "<｜") && str_ends_with(content, "｜>"));
    return json_bool(added, "special", false) || looks_special ? LLAMA_TOKEN_TYPE_CONTROL
                                                               : LLAMA_TOKEN_TYPE_USER_DEFINED;
}

/* libllama aborts on two tokens of one spelling. */
static int check_unique(const struct token_table *tokens, struct err *err)
{
    for (size_t id = 0; id < tokens->count; id++) {
        const char *spelling = tokens->spellings[id];
        if (token_table_find(tokens, spelling, strlen(spelling)) != (int)id)
            return fail_invalid(err, "two tokens are spelt \"%.60s\"" USE_A_GGUF, spelling);
    }
    return 0;
}

static int read_tokens(struct vocabulary_source *source, struct err *err)
{
    struct token_table *tokens = &source->tokens;
    JSON_EACH (token, json_get(source->model, "vocab"))
        if (place_token(tokens, json_as_int(token, -1), json_key(token), LLAMA_TOKEN_TYPE_NORMAL,
                        err) < 0)
            return -1;
    JSON_EACH (added, json_get(source->tokenizer, "added_tokens"))
        if (place_token(tokens, json_int(added, "id", -1), json_str(added, "content", NULL),
                        type_of_added(added), err) < 0)
            return -1;
    for (size_t id = 0; id < tokens->count; id++)
        if (!tokens->spellings[id]) {
            tokens->spellings[id] = xasprintf("[PAD%zu]", id);
            tokens->types[id] = LLAMA_TOKEN_TYPE_UNUSED;
        }
    token_table_index(tokens);
    return check_unique(tokens, err);
}

static int id_of(const struct vocabulary_source *source, const char *spelling)
{
    return spelling ? token_table_find(&source->tokens, spelling, strlen(spelling)) : -1;
}

static void set_id(const struct vocabulary_source *source, const char *role, int64_t id)
{
    char key[64];
    snprintf(key, sizeof key, "tokenizer.ggml.%s_token_id", role);
    if (id >= 0 && (size_t)id < source->tokens.count)
        gguf_set_val_u32(source->gguf, key, (uint32_t)id);
}

/* `key` is "bos_token" or the like. The tokenizer's files know better than config.json. */
static int64_t named_id(const struct vocabulary_source *source, const char *key)
{
    const struct json *token = json_get(source->checkpoint->tokenizer_config, key);
    if (!token)
        token = json_get(source->checkpoint->special_tokens, key);
    int id = id_of(source, json_as_str(token, json_str(token, "content", NULL)));
    char id_key[32];
    snprintf(id_key, sizeof id_key, "%s_id", key);
    const struct json *listed = json_get(source->checkpoint->config, id_key);
    return id >= 0 ? id : json_as_int(listed, json_as_int(json_first(listed), -1));
}

/* The tokens that the tokenizer puts around every text, or -1. */
static void find_frame(const struct vocabulary_source *source, int *before, int *after)
{
    const struct json *template =
        find_step(json_get(source->tokenizer, "post_processor"), "TemplateProcessing");
    int *side = before;
    *before = *after = -1;
    JSON_EACH (piece, json_get(template, "single")) {
        if (json_get(piece, "Sequence"))
            side = after;
        else
            *side = id_of(source, json_str(json_get(piece, "SpecialToken"), "id", NULL));
    }
}

static void set_special_ids(const struct vocabulary_source *source)
{
    const struct json *settings = source->checkpoint->tokenizer_config;
    int before, after;
    find_frame(source, &before, &after);
    int64_t bos = before >= 0 ? before : named_id(source, "bos_token");
    int64_t eos = after >= 0 ? after : named_id(source, "eos_token");
    set_id(source, "bos", bos);
    set_id(source, "eos", eos);
    set_id(source, "unknown", id_of(source, json_str(source->model, "unk_token", NULL)));
    set_id(source, "padding", named_id(source, "pad_token"));
    gguf_set_val_bool(source->gguf, "tokenizer.ggml.add_bos_token",
                      bos >= 0 && json_bool(settings, "add_bos_token", before >= 0));
    gguf_set_val_bool(source->gguf, "tokenizer.ggml.add_eos_token",
                      eos >= 0 && json_bool(settings, "add_eos_token", after >= 0));

    /* A GGUF has room for two more tokens that end a reply. */
    const char *const others[] = {"eot", "eom"};
    size_t n_others = 0;
    JSON_EACH (end, json_get(source->checkpoint->generation_config, "eos_token_id"))
        if (json_as_int(end, eos) != eos && n_others < ARRAY_LEN(others))
            set_id(source, others[n_others++], json_as_int(end, -1));
}

/* A merge is "left right", or since tokenizers 0.20 ["left", "right"]. The caller frees it. */
static char *merge_text(const struct json *merge, const char *between)
{
    const struct json *left = json_first(merge);
    if (left)
        return xasprintf("%s%s%s", json_as_str(left, ""), between,
                         json_as_str(json_next(left), ""));
    const char *text = json_as_str(merge, "");
    size_t left_len = strcspn(text, " ");
    return xasprintf("%.*s%s%s", (int)left_len, text, between,
                     text + left_len + (text[left_len] != '\0'));
}

static void set_merges(const struct vocabulary_source *source)
{
    char **merges = NULL;
    size_t count = 0;
    JSON_EACH (merge, json_get(source->model, "merges"))
        *ARRAY_PUSH(merges, count) = merge_text(merge, " ");
    gguf_set_arr_str(source->gguf, "tokenizer.ggml.merges", (const char **)merges, count);
    while (count)
        free(merges[--count]);
    free(merges);
}

static int convert_byte_level(struct vocabulary_source *source, struct err *err)
{
    const struct pretokenizer *words = pretokenizer_recognize(source->tokenizer);
    const struct json *normalizer = json_get(source->tokenizer, "normalizer");
    const struct json *steps = json_get(normalizer, "normalizers");
    size_t n_normalizers = steps ? json_count(steps) : normalizer != NULL;
    if (!words || n_normalizers > (find_step(normalizer, "NFC") != NULL))
        return fail_invalid(err,
                            "its \"%s\" is none of those that Kennel can name in a GGUF" USE_A_GGUF,
                            words ? "normalizer" : "pre_tokenizer");
    char *name = xstrndup(words->names, strcspn(words->names, " "));
    gguf_set_val_str(source->gguf, "tokenizer.ggml.model", "gpt2");
    gguf_set_val_str(source->gguf, "tokenizer.ggml.pre", name);
    free(name);
    set_merges(source);
    set_special_ids(source);
    return 0;
}

/* libllama joins the neighbours that make the best-scored token, so an earlier merge scores more.
 */
static void set_scores(struct vocabulary_source *source)
{
    struct token_table *tokens = &source->tokens;
    int rank = 0;
    for (size_t id = 0; id < tokens->count; id++)
        tokens->scores[id] = UNMERGED_SCORE;
    JSON_EACH (merge, json_get(source->model, "merges")) {
        char *whole = merge_text(merge, "");
        int id = id_of(source, whole);
        if (id >= 0 && tokens->scores[id] == UNMERGED_SCORE)
            tokens->scores[id] = (float)-rank++;
        free(whole);
    }
    gguf_set_arr_data(source->gguf, "tokenizer.ggml.scores", GGUF_TYPE_FLOAT32, tokens->scores,
                      tokens->count);
}

static int convert_sentencepiece(struct vocabulary_source *source, struct err *err)
{
    for (int byte = 0; byte < 256; byte++) {
        char spelling[8];
        snprintf(spelling, sizeof spelling, "<0x%02X>", byte);
        int id = id_of(source, spelling);
        if (id < 0)
            return fail_invalid(err, "it falls back on bytes, and has no token %s" USE_A_GGUF,
                                spelling);
        source->tokens.types[id] = LLAMA_TOKEN_TYPE_BYTE;
    }
    const struct json *spaces =
        find_step(json_get(source->tokenizer, "pre_tokenizer"), "Metaspace");
    bool prefix = spaces ? !str_eq(json_str(spaces, "prepend_scheme", ""), "never")
                         : find_step(json_get(source->tokenizer, "normalizer"), "Prepend") != NULL;
    gguf_set_val_str(source->gguf, "tokenizer.ggml.model", "llama");
    gguf_set_val_bool(source->gguf, "tokenizer.ggml.add_space_prefix", prefix);
    set_scores(source);
    set_special_ids(source);
    return 0;
}

/* WordPiece marks the pieces that continue a word, and a GGUF those that start one. */
static void mark_word_starts(struct token_table *tokens)
{
    for (size_t id = 0; id < tokens->count; id++) {
        char *spelling = tokens->spellings[id];
        if (tokens->types[id] != LLAMA_TOKEN_TYPE_NORMAL)
            continue;
        bool continues = str_starts_with(spelling, "##") && spelling[2];
        tokens->spellings[id] =
            continues ? xstrdup(spelling + 2) : xasprintf(WORD_MARK "%s", spelling);
        free(spelling);
    }
    token_table_index(tokens);
}

static int convert_word_piece(struct vocabulary_source *source, struct err *err)
{
    const struct json *normalizer =
        find_step(json_get(source->tokenizer, "normalizer"), "BertNormalizer");
    if (!json_bool(normalizer, "lowercase", false) || !json_bool(normalizer, "strip_accents", true))
        return fail_invalid(err,
                            "it keeps capitals or accents, which the engine's WordPiece always "
                            "drops" REMEDY "choose an uncased model");
    int first = id_of(source, "[CLS]"), last = id_of(source, "[SEP]");
    int unknown = id_of(source, json_str(source->model, "unk_token", NULL));
    if (first < 0 || last < 0 || unknown < 0)
        return fail_invalid(err, "it lacks one of [CLS], [SEP] and [UNK]" USE_A_GGUF);
    gguf_set_val_str(source->gguf, "tokenizer.ggml.model", "bert");
    set_id(source, "bos", first);
    set_id(source, "eos", last);
    set_id(source, "seperator", last);
    set_id(source, "unknown", unknown);
    set_id(source, "padding", MAX(id_of(source, "[PAD]"), 0));
    set_id(source, "mask", MAX(id_of(source, "[MASK]"), 0));
    mark_word_starts(&source->tokens);
    return check_unique(&source->tokens, err);
}

static int convert_tokenizer(struct vocabulary_source *source, struct err *err)
{
    /* Files from before 2021 do not say their type. */
    const char *type =
        json_str(source->model, "type", json_get(source->model, "merges") ? "BPE" : "WordPiece");
    if (!source->tokenizer)
        return fail_invalid(err, "the file is missing" REMEDY "make it with transformers' "
                                 "AutoTokenizer.save_pretrained(), or use a GGUF of the model");
    if (json_type(json_get(source->model, "vocab")) != JSON_OBJECT ||
        (!str_eq(type, "BPE") && !str_eq(type, "WordPiece")))
        return fail_invalid(err, "it holds no BPE or WordPiece vocabulary" USE_A_GGUF);
    if (read_tokens(source, err) < 0)
        return -1;
    if (str_eq(type, "WordPiece"))
        return convert_word_piece(source, err);
    if (json_bool(source->model, "byte_fallback", false))
        return convert_sentencepiece(source, err);
    return convert_byte_level(source, err);
}

int vocabulary_convert(const struct checkpoint *checkpoint, int n_vocab, struct gguf_context *gguf,
                       struct err *err)
{
    struct vocabulary_source source = {
        .checkpoint = checkpoint,
        .tokenizer = checkpoint->tokenizer,
        .model = json_get(checkpoint->tokenizer, "model"),
        .gguf = gguf,
    };
    struct token_table *tokens = &source.tokens;
    token_table_init(tokens, n_vocab);
    int rc = convert_tokenizer(&source, err);
    if (rc == 0) {
        gguf_set_arr_str(gguf, "tokenizer.ggml.tokens", (const char **)tokens->spellings,
                         tokens->count);
        gguf_set_arr_data(gguf, "tokenizer.ggml.token_type", GGUF_TYPE_INT32, tokens->types,
                          tokens->count);
        if (!str_empty(checkpoint->chat_template))
            gguf_set_val_str(gguf, "tokenizer.chat_template", checkpoint->chat_template);
    }
    token_table_release(tokens);
    return rc < 0 ? fail_as(err, ERR_MODEL_INVALID, "tokenizer.json: %s", err->message) : 0;
}
