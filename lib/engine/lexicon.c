#include "lib/engine/lexicon.h"

#include "lib/common/utf8.h"
#include "lib/engine/tokenize.h"

#include <ctype.h>

#define SHORTEST_MEMO 64
#define LONGEST_MEMO (16 * KIB)
/* The engine's BPE takes about a hundred times a text's size, so long texts go in parts. */
#define PART_BYTES (8 * KIB)
#define LONGEST_PART_BYTES (32 * KIB)
#define LONGEST_MARKER 48 /* such as <|im_start|>, which must stay whole */

static void tokenize(const struct lexicon *lexicon, const char *text, size_t len, bool add_special,
                     bool parse_special, struct tokens *out)
{
    int flags =
        (add_special ? TOKENIZE_ADD_SPECIAL : 0) | (parse_special ? TOKENIZE_PARSE_SPECIAL : 0);
    size_t count;
    llama_token *ids = engine_tokenize(lexicon->model, text, len, flags, &count);
    for (size_t i = 0; i < count; i++)
        tokens_add(out, ids[i]);
    free(ids);
}

/* No BPE pre-tokenizer joins a letter to a lone line break before it, nor to one of these marks
 * after it. */
static bool starts_a_word(const char *at)
{
    if (at[-1] == '\n')
        return isalpha((unsigned char)at[0]) && isgraph((unsigned char)at[-2]);
    return isalpha((unsigned char)at[-1]) && at[0] && strchr(" ,;(", at[0]);
}

static bool may_cut(const char *at, bool must)
{
    return !utf8_is_continuation(*at) &&
           (must || *at == '<' || !memchr(at - LONGEST_MARKER, '<', LONGEST_MARKER));
}

static bool goes_in_parts(const struct lexicon *lexicon)
{
    return llama_vocab_type(lexicon->vocab) == LLAMA_VOCAB_TYPE_BPE;
}

/* Where no word starts for long, the cut is made anyway, and may split a token. */
static size_t first_part_len(const struct lexicon *lexicon, const char *text, size_t len)
{
    for (size_t at = PART_BYTES; goes_in_parts(lexicon) && at < len; at++) {
        if (starts_a_word(text + at) ||
            (at >= LONGEST_PART_BYTES && may_cut(text + at, at >= 2 * LONGEST_PART_BYTES)))
            return at;
    }
    return len;
}

static void tokenize_in_parts(const struct lexicon *lexicon, const char *text, size_t len,
                              bool parse_special, struct tokens *out)
{
    for (size_t at = 0, part_len; at < len; at += part_len) {
        part_len = first_part_len(lexicon, text + at, len - at);
        tokenize(lexicon, text + at, part_len, false, parse_special, out);
    }
}

static struct lexicon_memo *recall(struct lexicon *lexicon, const char *text, size_t len,
                                   bool parse_special)
{
    struct lexicon_memo *oldest = lexicon->memos;
    for (struct lexicon_memo *memo = lexicon->memos; memo < lexicon->memos + LEXICON_MEMOS;
         memo++) {
        if (memo->len == len && memo->parse_special == parse_special &&
            memcmp(memo->text, text, len) == 0)
            return memo;
        if (memo->last_used < oldest->last_used)
            oldest = memo;
    }
    free(oldest->text);
    free(oldest->tokens.ids);
    *oldest = (struct lexicon_memo){xmemdup(text, len), len, .parse_special = parse_special};
    tokenize(lexicon, text, len, false, parse_special, &oldest->tokens);
    return oldest;
}

static void encode(void *context, const char *text, size_t len, bool parse_special,
                   struct tokens *out)
{
    struct lexicon *lexicon = context;
    if (len < SHORTEST_MEMO || len > LONGEST_MEMO) {
        tokenize_in_parts(lexicon, text, len, parse_special, out);
        return;
    }
    struct lexicon_memo *memo = recall(lexicon, text, len, parse_special);
    memo->last_used = ++lexicon->clock;
    for (size_t i = 0; i < memo->tokens.count; i++)
        tokens_add(out, memo->tokens.ids[i]);
}

void lexicon_encode(struct lexicon *lexicon, const char *text, size_t len, bool add_special,
                    bool parse_special, struct tokens *out)
{
    if (add_special && !goes_in_parts(lexicon)) {
        tokenize(lexicon, text, len, true, parse_special, out);
        return;
    }
    if (add_special && llama_vocab_get_add_bos(lexicon->vocab))
        tokens_add(out, llama_vocab_bos(lexicon->vocab));
    encode(lexicon, text, len, parse_special, out);
    if (add_special && llama_vocab_get_add_eos(lexicon->vocab))
        tokens_add(out, llama_vocab_eos(lexicon->vocab));
}

static struct piece piece_of(void *context, int32_t token)
{
    const struct lexicon *lexicon = context;
    enum llama_token_attr attributes = llama_vocab_get_attr(lexicon->vocab, token);
    const uint32_t *start = &lexicon->piece_starts[token];
    return (struct piece){.text = lexicon->pieces.data + start[0],
                          .len = start[1] - start[0] - 1,
                          .is_control = attributes & LLAMA_TOKEN_ATTR_CONTROL,
                          .is_user_defined = attributes & LLAMA_TOKEN_ATTR_USER_DEFINED,
                          .is_end = llama_vocab_is_eog(lexicon->vocab, token)};
}

static bool apply_template(void *context, const struct chat_message *messages, size_t n_messages,
                           struct buf *out)
{
    const char *template = ((const struct lexicon *)context)->chat_template;
    struct llama_chat_message *chat = xcalloc(n_messages, sizeof *chat);
    for (size_t i = 0; i < n_messages; i++)
        chat[i] = (struct llama_chat_message){messages[i].role, messages[i].content};
    int32_t len = llama_chat_apply_template(template, chat, n_messages, true, NULL, 0);
    if (len >= 0) {
        char *text = xmalloc((size_t)len + 1);
        llama_chat_apply_template(template, chat, n_messages, true, text, len);
        buf_add(out, text, len);
        free(text);
    }
    free(chat);
    return len >= 0;
}

static void read_pieces(struct lexicon *lexicon)
{
    lexicon->piece_starts = xcalloc(lexicon->n_tokens + 1, sizeof *lexicon->piece_starts);
    int32_t room = 256;
    char *text = xmalloc(room);
    for (int32_t token = 0; token < lexicon->n_tokens; token++) {
        int32_t len;
        while ((len = llama_token_to_piece(lexicon->vocab, token, text, room, 0, true)) < 0)
            text = xreallocarray(text, room = -len, 1);
        buf_add(&lexicon->pieces, text, len);
        buf_add_char(&lexicon->pieces, '\0');
        lexicon->piece_starts[token + 1] = (uint32_t)lexicon->pieces.len;
    }
    free(text);
}

static void find_ascii_tokens(struct lexicon *lexicon)
{
    for (int byte = 0; byte < LEXICON_ASCII; byte++)
        lexicon->ascii_tokens[byte] = -1;
    for (int32_t token = 0; token < lexicon->n_tokens; token++) {
        struct piece piece = piece_of(lexicon, token);
        unsigned char byte = piece.text[0];
        if (piece.len == 1 && byte < LEXICON_ASCII && !piece.is_control && !piece.is_end)
            lexicon->ascii_tokens[byte] = token;
    }
}

void lexicon_init(struct lexicon *lexicon, const struct llama_model *model)
{
    const struct llama_vocab *vocab = llama_model_get_vocab(model);
    *lexicon = (struct lexicon){.model = model,
                                .vocab = vocab,
                                .chat_template = llama_model_chat_template(model, NULL),
                                .n_tokens = llama_vocab_n_tokens(vocab)};
    read_pieces(lexicon);
    find_ascii_tokens(lexicon);
    lexicon->vocabulary = vocabulary_new(&(struct tokenizer){
        .context = lexicon,
        .n_tokens = lexicon->n_tokens,
        .bos = llama_vocab_get_add_bos(vocab) ? llama_vocab_bos(vocab) : -1,
        .encode = encode,
        .piece = piece_of,
        .chat_template = lexicon->chat_template,
        .apply_template = lexicon->chat_template ? apply_template : NULL,
    });
}

void lexicon_release(struct lexicon *lexicon)
{
    if (lexicon->vocabulary)
        vocabulary_free(lexicon->vocabulary);
    for (int i = 0; i < LEXICON_MEMOS; i++) {
        free(lexicon->memos[i].text);
        free(lexicon->memos[i].tokens.ids);
    }
    buf_release(&lexicon->pieces);
    free(lexicon->piece_starts);
    *lexicon = (struct lexicon){0};
}

void lexicon_decode(const struct lexicon *lexicon, const int32_t *tokens, size_t n_tokens,
                    struct buf *out)
{
    struct buf bytes = {0};
    for (size_t i = 0; i < n_tokens; i++) {
        struct piece piece = vocabulary_piece(lexicon->vocabulary, tokens[i]);
        buf_add(&bytes, piece.text, piece.len);
    }
    utf8_add_repaired(out, buf_str(&bytes), bytes.len);
    buf_release(&bytes);
}

static int check_id(const struct lexicon *lexicon, int32_t token, const char *place,
                    struct err *err)
{
    if (token >= 0 && token < lexicon->n_tokens)
        return 0;
    return fail_invalid(err, "%s names the token %d, and this model's tokens are 0 to %d", place,
                        token, lexicon->n_tokens - 1);
}

int lexicon_check_ids(const struct lexicon *lexicon, const struct task *task, struct err *err)
{
    for (size_t i = 0; i < task->sampling.n_biases; i++) {
        if (check_id(lexicon, task->sampling.biases[i].token, "logit_bias", err) < 0)
            return -1;
    }
    for (const struct task_input *input = task->inputs;
         input && input < task->inputs + task->n_inputs; input++) {
        for (size_t i = 0; i < input->n_tokens; i++) {
            if (check_id(lexicon, input->tokens[i], "the input", err) < 0)
                return -1;
        }
    }
    return 0;
}
