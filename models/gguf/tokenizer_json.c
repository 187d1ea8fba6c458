/* The document is printed piece by piece: a tree of 300,000 tokens and merges would only cost
 * memory. */
#include "models/gguf/tokenizer_json.h"

#include <llama.h>
#include <math.h>

#include "models/gguf/metadata.h"
#include "models/pretokenizer.h"

struct writer {
    const struct gguf_context *gguf;
    const struct token_table *tokens;
    struct buf *out;
};

struct merge {
    int id;
    size_t left_len;
};

static void add_value(struct buf *out, struct json *value)
{
    json_print(out, value);
    json_free(value);
}

static void add_string(struct buf *out, const char *text)
{
    add_value(out, json_new_str(text));
}

/* Before an element or member: a comma, unless it is the first. */
static void add_comma(struct buf *out)
{
    if (!strchr("[{", out->data[out->len - 1]))
        buf_add_char(out, ',');
}

static int64_t special_id(const struct writer *writer, const char *role, int64_t fallback)
{
    char *key = xasprintf("tokenizer.ggml.%s_token_id", role);
    int64_t id = metadata_int(writer->gguf, key, fallback);
    free(key);
    return id >= 0 && (size_t)id < writer->tokens->count ? id : -1;
}

static bool is_added(const struct token_table *tokens, size_t id)
{
    int type = tokens->types[id];
    return tokens->spellings[id][0] &&
           (type == LLAMA_TOKEN_TYPE_CONTROL || type == LLAMA_TOKEN_TYPE_USER_DEFINED ||
            type == LLAMA_TOKEN_TYPE_UNKNOWN);
}

static void add_added_tokens(const struct writer *writer)
{
    const struct token_table *tokens = writer->tokens;
    buf_add_str(writer->out, ",\"added_tokens\":[");
    for (size_t id = 0; id < tokens->count; id++) {
        if (!is_added(tokens, id))
            continue;
        add_comma(writer->out);
        buf_printf(writer->out, "{\"id\":%zu,\"content\":", id);
        add_string(writer->out, tokens->spellings[id]);
        buf_printf(writer->out,
                   ",\"single_word\":false,\"lstrip\":false,\"rstrip\":false,\"normalized\":false,"
                   "\"special\":%s}",
                   tokens->types[id] == LLAMA_TOKEN_TYPE_USER_DEFINED ? "false" : "true");
    }
    buf_add_char(writer->out, ']');
}

static void add_piece(struct json *pieces, const char *kind, const char *id)
{
    struct json *piece = json_set_object(json_push_object(pieces), kind);
    json_set_str(piece, "id", id);
    json_set_int(piece, "type_id", 0);
}

static void add_special_piece(const struct writer *writer, struct json *processor,
                              struct json *pieces, int64_t id)
{
    if (id < 0)
        return;
    const char *spelling = writer->tokens->spellings[id];
    add_piece(pieces, "SpecialToken", spelling);
    struct json *special = json_set_object(json_edit(processor, "special_tokens"), spelling);
    json_set_str(special, "id", spelling);
    json_push(json_set_array(special, "ids"), json_new_int(id));
    json_push(json_set_array(special, "tokens"), json_new_str(spelling));
}

/* The tokens put before and after every text; each may be -1. */
static void add_post_processor(const struct writer *writer, int64_t before, int64_t after)
{
    struct json *processor = json_new_object();
    json_set_str(processor, "type", "TemplateProcessing");
    json_set_object(processor, "special_tokens");
    struct json *single = json_set_array(processor, "single");
    add_special_piece(writer, processor, single, before);
    add_piece(single, "Sequence", "A");
    add_special_piece(writer, processor, single, after);
    struct json *pair = json_set(processor, "pair", json_copy(single));
    add_piece(pair, "Sequence", "B");
    add_special_piece(writer, processor, pair, after);
    buf_add_str(writer->out, ",\"post_processor\":");
    add_value(writer->out, processor);
}

static void add_bos_and_eos(const struct writer *writer, bool bos_by_default)
{
    bool bos = metadata_int(writer->gguf, "tokenizer.ggml.add_bos_token", bos_by_default);
    bool eos = metadata_int(writer->gguf, "tokenizer.ggml.add_eos_token", false);
    add_post_processor(writer, bos ? special_id(writer, "bos", 1) : -1,
                       eos ? special_id(writer, "eos", 2) : -1);
}

static void add_vocab(const struct writer *writer, bool word_pieces)
{
    const struct token_table *tokens = writer->tokens;
    buf_add_str(writer->out, ",\"vocab\":{");
    for (size_t id = 0; id < tokens->count; id++) {
        const char *spelling = tokens->spellings[id];
        char *continuation = NULL;
        if (word_pieces && str_starts_with(spelling, WORD_MARK))
            spelling += strlen(WORD_MARK);
        else if (word_pieces && !is_added(tokens, id) &&
                 !(spelling[0] == '[' && str_ends_with(spelling, "]")))
            spelling = continuation = xasprintf("##%s", spelling);
        add_comma(writer->out);
        add_string(writer->out, spelling);
        buf_printf(writer->out, ":%zu", id);
        free(continuation);
    }
    buf_add_char(writer->out, '}');
}

/* The library refuses a whole file for one merge whose parts or result are not tokens. */
static bool can_merge(const struct token_table *tokens, const char *whole, size_t left_len)
{
    size_t len = strlen(whole);
    return left_len > 0 && left_len < len && !strchr(whole, ' ') &&
           token_table_find(tokens, whole, left_len) >= 0 &&
           token_table_find(tokens, whole + left_len, len - left_len) >= 0 &&
           token_table_find(tokens, whole, len) >= 0;
}

/* As "left right", the form that every version of the library reads. */
static void add_merge(struct buf *out, const char *whole, size_t left_len)
{
    char *merge = xasprintf("%.*s %s", (int)left_len, whole, whole + left_len);
    add_comma(out);
    add_string(out, merge);
    free(merge);
}

static void add_listed_merges(const struct writer *writer)
{
    size_t count;
    int64_t key = metadata_array(writer->gguf, "tokenizer.ggml.merges", GGUF_TYPE_STRING, &count);
    for (size_t i = 0; i < count; i++) {
        const char *merge = gguf_get_arr_str(writer->gguf, key, i);
        size_t left_len = strcspn(merge, " ");
        char *whole =
            xasprintf("%.*s%s", (int)left_len, merge, merge[left_len] ? merge + left_len + 1 : "");
        if (can_merge(writer->tokens, whole, left_len))
            add_merge(writer->out, whole, left_len);
        free(whole);
    }
}

static int compare_merges(const void *first, const void *second, void *scores)
{
    const struct merge *a = first, *b = second;
    const float *score = scores;
    if (score[a->id] != score[b->id])
        return score[a->id] > score[b->id] ? -1 : 1;
    if (a->id != b->id)
        return a->id - b->id;
    return a->left_len > b->left_len ? -1 : 1;
}

/* SentencePiece lists no merges: it joins whichever neighbours make the best-scored token. */
static void add_scored_merges(const struct writer *writer)
{
    const struct token_table *tokens = writer->tokens;
    struct merge *merges = NULL;
    size_t count = 0;
    for (size_t id = 0; id < tokens->count; id++)
        for (size_t left_len = 1, len = strlen(tokens->spellings[id]); left_len < len; left_len++)
            if (tokens->types[id] == LLAMA_TOKEN_TYPE_NORMAL &&
                can_merge(tokens, tokens->spellings[id], left_len))
                *ARRAY_PUSH(merges, count) = (struct merge){(int)id, left_len};
    if (count)
        qsort_r(merges, count, sizeof *merges, compare_merges, tokens->scores);
    for (size_t i = 0; i < count; i++)
        add_merge(writer->out, tokens->spellings[merges[i].id], merges[i].left_len);
    free(merges);
}

static void add_byte_level_bpe(const struct writer *writer)
{
    const struct pretokenizer *words =
        pretokenizer_by_name(metadata_str(writer->gguf, "tokenizer.ggml.pre", ""));
    add_bos_and_eos(writer, words->ignore_merges);
    buf_printf(writer->out, ",\"normalizer\":%s,\"pre_tokenizer\":",
               words->composes ? "{\"type\":\"NFC\"}" : "null");
    add_value(writer->out, pretokenizer_to_json(words));
    buf_printf(writer->out,
               ",\"decoder\":{\"type\":\"ByteLevel\",\"add_prefix_space\":false,"
               "\"trim_offsets\":false,\"use_regex\":false},"
               "\"model\":{\"type\":\"BPE\",\"ignore_merges\":%s",
               words->ignore_merges ? "true" : "false");
    add_vocab(writer, false);
    buf_add_str(writer->out, ",\"merges\":[");
    add_listed_merges(writer);
    buf_add_str(writer->out, "]}");
}

static void add_word_marks(const struct writer *writer, bool prefix_by_default)
{
    bool prefix = metadata_int(writer->gguf, "tokenizer.ggml.add_space_prefix", prefix_by_default);
    buf_printf(writer->out,
               ",\"normalizer\":{\"type\":\"Sequence\",\"normalizers\":[%s{\"type\":\"Replace\","
               "\"pattern\":{\"String\":\" \"},\"content\":\"" WORD_MARK "\"}]},"
               "\"pre_tokenizer\":null,"
               "\"decoder\":{\"type\":\"Sequence\",\"decoders\":[{\"type\":\"Replace\","
               "\"pattern\":{\"String\":\"" WORD_MARK "\"},\"content\":\" \"},"
               "{\"type\":\"ByteFallback\"},{\"type\":\"Fuse\"}%s]}",
               prefix ? "{\"type\":\"Prepend\",\"prepend\":\"" WORD_MARK "\"}," : "",
               prefix ? ",{\"type\":\"Strip\",\"content\":\" \",\"start\":1,\"stop\":0}" : "");
}

static void add_sentencepiece_bpe(const struct writer *writer)
{
    add_bos_and_eos(writer, true);
    add_word_marks(writer, true);
    buf_add_str(writer->out, ",\"model\":{\"type\":\"BPE\",\"byte_fallback\":true,"
                             "\"fuse_unk\":true,\"unk_token\":");
    add_string(writer->out, token_table_spelling(writer->tokens, special_id(writer, "unknown", 0)));
    add_vocab(writer, false);
    buf_add_str(writer->out, ",\"merges\":[");
    add_scored_merges(writer);
    buf_add_str(writer->out, "]}");
}

static void add_unigram(const struct writer *writer)
{
    const struct token_table *tokens = writer->tokens;
    add_bos_and_eos(writer, false);
    add_word_marks(writer, false);
    buf_printf(writer->out, ",\"model\":{\"type\":\"Unigram\",\"unk_id\":%lld,\"vocab\":[",
               (long long)MAX(special_id(writer, "unknown", 2), 0));
    for (size_t id = 0; id < tokens->count; id++) {
        add_comma(writer->out);
        buf_add_char(writer->out, '[');
        add_string(writer->out, tokens->spellings[id]);
        buf_printf(writer->out, ",%.9g]", isfinite(tokens->scores[id]) ? tokens->scores[id] : 0);
    }
    buf_add_str(writer->out, "]}");
}

/* The fallback ids are BERT's, as they are in libllama. */
static void add_word_piece(const struct writer *writer)
{
    add_post_processor(writer, special_id(writer, "bos", special_id(writer, "cls", 101)),
                       special_id(writer, "seperator", 102));
    buf_add_str(writer->out,
                ",\"normalizer\":{\"type\":\"BertNormalizer\",\"clean_text\":true,"
                "\"handle_chinese_chars\":true,\"strip_accents\":null,\"lowercase\":true},"
                "\"pre_tokenizer\":{\"type\":\"BertPreTokenizer\"},"
                "\"decoder\":{\"type\":\"WordPiece\",\"prefix\":\"##\",\"cleanup\":true},"
                "\"model\":{\"type\":\"WordPiece\",\"continuing_subword_prefix\":\"##\","
                "\"max_input_chars_per_word\":100,\"unk_token\":");
    add_string(writer->out,
               token_table_spelling(writer->tokens, MAX(special_id(writer, "unknown", 100), 0)));
    add_vocab(writer, true);
    buf_add_char(writer->out, '}');
}

bool tokenizer_json_write(const struct gguf_context *gguf, const struct token_table *tokens,
                          struct buf *out)
{
    static const char *const kinds[] = {"gpt2", "llama", "t5", "bert"};
    static void (*const add_kind[])(const struct writer *) = {
        add_byte_level_bpe, add_sentencepiece_bpe, add_unigram, add_word_piece};

    int kind = str_index(kinds, ARRAY_LEN(kinds), metadata_str(gguf, "tokenizer.ggml.model", ""));
    if (kind < 0 || tokens->count == 0)
        return false;
    struct writer writer = {gguf, tokens, out};
    buf_add_str(out, "{\"version\":\"1.0\",\"truncation\":null,\"padding\":null");
    add_added_tokens(&writer);
    add_kind[kind](&writer);
    buf_add_str(out, "}\n");
    return true;
}
