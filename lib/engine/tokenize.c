#include "lib/engine/tokenize.h"

#include <ctype.h>
#include <unictype.h>
#include <uninorm.h>
#include <unistr.h>

#include "lib/common/buf.h"
#include "lib/engine/text_parts.h"

/* WordPiece takes a longer word as unknown. libllama has no such limit, but does the same for a
 * word with a character that no token has, such as this Linear B syllable. */
#define LONGEST_WORD 100
#define UNKNOWN_LETTER "\U00010000"

static void add_normalized(struct buf *out, uninorm_t form, const char *text, size_t len)
{
    size_t normal_len = 0;
    uint8_t *normal = u8_normalize(form, (const uint8_t *)text, len, NULL, &normal_len);
    buf_add(out, normal ? (const char *)normal : text, normal ? normal_len : len);
    free(normal);
}

static bool is_dropped_by_bert(ucs4_t letter)
{
    bool is_blank = letter == '\t' || letter == '\n' || letter == '\r';
    return uc_is_general_category(letter, UC_CATEGORY_Mn) ||
           (uc_is_general_category(letter, UC_CATEGORY_Cc) && !is_blank);
}

static bool ends_bert_word(ucs4_t letter)
{
    if (letter < 0x80)
        return isspace((int)letter) || ispunct((int)letter);
    bool is_han =
        (letter >= 0x3400 && letter <= 0x9FFF) || (letter >= 0x20000 && letter <= 0x2FA1F);
    return is_han || uc_is_general_category(letter, UC_CATEGORY_Z) ||
           uc_is_general_category(letter, UC_CATEGORY_P);
}

/* libllama keeps only the first letter of each decomposition, which ruins Korean, and it keeps
 * marks that stand alone, as the vowels of Hindi, Thai and Arabic do. */
static void normalize_for_bert(struct buf *out, const char *text, size_t len)
{
    struct buf decomposed = {0};
    add_normalized(&decomposed, UNINORM_NFD, text, len);
    size_t word_len = 0;
    for (size_t at = 0, size; at < decomposed.len; at += size) {
        ucs4_t letter;
        size = u8_mbtouc(&letter, (const uint8_t *)decomposed.data + at, decomposed.len - at);
        if (is_dropped_by_bert(letter))
            continue;
        word_len = ends_bert_word(letter) ? 0 : word_len + 1;
        if (word_len <= LONGEST_WORD)
            buf_add(out, decomposed.data + at, size);
        else if (word_len == LONGEST_WORD + 1)
            buf_add_str(out, UNKNOWN_LETTER);
    }
    buf_release(&decomposed);
}

static bool wants_nfc(const struct llama_model *model)
{
    static const char *const composing[] = {"qwen2", "qwen35", "seed-coder"};
    char name[32] = "";
    llama_model_meta_val_str(model, "tokenizer.ggml.pre", name, sizeof name);
    return str_index(composing, ARRAY_LEN(composing), name) >= 0;
}

/* Nothing below U+0300, whose first byte is 0xCC, changes under NFC. */
static bool may_change_under_nfc(const char *text, size_t len)
{
    for (size_t i = 0; i < len; i++)
        if ((unsigned char)text[i] >= 0xCC)
            return true;
    return false;
}

static void add_tokens(const struct llama_model *model, const char *text, size_t len, int flags,
                       struct tokens *out)
{
    const struct llama_vocab *vocab = llama_model_get_vocab(model);
    struct buf normal = {0};
    if (llama_vocab_type(vocab) == LLAMA_VOCAB_TYPE_WPM)
        normalize_for_bert(&normal, text, len);
    else if (may_change_under_nfc(text, len) && wants_nfc(model))
        add_normalized(&normal, UNINORM_NFC, text, len);
    else
        buf_add(&normal, text, len);

    /* A token a byte nearly always suffices; if not, libllama says how many it needs. */
    llama_token *tokens = NULL;
    int32_t result = -(int32_t)normal.len - 4;
    do {
        tokens = xreallocarray(tokens, -result, sizeof *tokens);
        result = llama_tokenize(vocab, buf_str(&normal), (int32_t)normal.len, tokens, -result,
                                flags & TOKENIZE_ADD_SPECIAL, flags & TOKENIZE_PARSE_SPECIAL);
    } while (result < 0);
    for (int32_t i = 0; i < result; i++)
        tokens_add(out, tokens[i]);
    free(tokens);
    buf_release(&normal);
}

struct request {
    const struct llama_model *model;
    int flags;
};

static void add_requested(void *context, const char *text, size_t len, struct tokens *out)
{
    const struct request *request = context;
    add_tokens(request->model, text, len, request->flags, out);
}

void engine_tokenize(const struct llama_model *model, const struct spelling_table *table,
                     const char *text, size_t len, int flags, struct tokens *out)
{
    const struct llama_vocab *vocab = llama_model_get_vocab(model);
    if (llama_vocab_type(vocab) != LLAMA_VOCAB_TYPE_BPE) {
        add_tokens(model, text, len, flags, out);
        return;
    }
    if (flags & TOKENIZE_ADD_SPECIAL && llama_vocab_get_add_bos(vocab))
        tokens_add(out, llama_vocab_bos(vocab));
    struct request request = {model, flags & ~TOKENIZE_ADD_SPECIAL};
    struct repeats repeats = {
        .table = table, .whole_len = len, .encode = add_requested, .context = &request};
    for (size_t at = 0, part_len; at < len; at += part_len) {
        part_len = text_first_part_len(text + at, len - at);
        repeats_encode(&repeats, text + at, part_len, out);
    }
    free(repeats.known);
    if (flags & TOKENIZE_ADD_SPECIAL && llama_vocab_get_add_eos(vocab))
        tokens_add(out, llama_vocab_eos(vocab));
}
