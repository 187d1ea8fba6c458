#include "lib/engine/lexicon.h"

#include <stdio.h>

#include "lib/common/utf8.h"
#include "lib/engine/tokenize.h"

#define SHORTEST_MEMO 64
#define LONGEST_MEMO (16 * KIB)

static int special_flag(bool parse_special)
{
    return parse_special ? TOKENIZE_PARSE_SPECIAL : 0;
}

static void add_all(struct tokens *out, const int32_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        tokens_add(out, ids[i]);
}

static bool recall(struct lexicon *lexicon, const char *text, size_t len, bool parse_special,
                   struct tokens *out)
{
    bool found = false;
    pthread_mutex_lock(&lexicon->lock);
    for (struct lexicon_memo *memo = lexicon->memos;
         memo < lexicon->memos + LEXICON_MEMOS && !found; memo++) {
        found = memo->len == len && memo->parse_special == parse_special &&
                memcmp(memo->text, text, len) == 0;
        if (found) {
            memo->last_used = ++lexicon->clock;
            add_all(out, memo->tokens.ids, memo->tokens.count);
        }
    }
    pthread_mutex_unlock(&lexicon->lock);
    return found;
}

/* Takes the memo. */
static void remember(struct lexicon *lexicon, struct lexicon_memo fresh)
{
    pthread_mutex_lock(&lexicon->lock);
    struct lexicon_memo *oldest = lexicon->memos;
    for (struct lexicon_memo *memo = lexicon->memos; memo < lexicon->memos + LEXICON_MEMOS; memo++)
        if (memo->last_used < oldest->last_used)
            oldest = memo;
    free(oldest->text);
    free(oldest->tokens.ids);
    *oldest = fresh;
    oldest->last_used = ++lexicon->clock;
    pthread_mutex_unlock(&lexicon->lock);
}

static void encode(void *context, const char *text, size_t len, bool parse_special,
                   struct tokens *out)
{
    struct lexicon *lexicon = context;
    if (len < SHORTEST_MEMO || len > LONGEST_MEMO) {
        engine_tokenize(lexicon->model, &lexicon->spellings, text, len, special_flag(parse_special),
                        out);
    } else if (!recall(lexicon, text, len, parse_special, out)) {
        struct lexicon_memo memo = {xmemdup(text, len), len, .parse_special = parse_special};
        engine_tokenize(lexicon->model, &lexicon->spellings, text, len, special_flag(parse_special),
                        &memo.tokens);
        add_all(out, memo.tokens.ids, memo.tokens.count);
        remember(lexicon, memo);
    }
}

void lexicon_encode(struct lexicon *lexicon, const char *text, size_t len, bool add_special,
                    bool parse_special, struct tokens *out)
{
    if (add_special)
        engine_tokenize(lexicon->model, &lexicon->spellings, text, len,
                        TOKENIZE_ADD_SPECIAL | special_flag(parse_special), out);
    else
        encode(lexicon, text, len, parse_special, out);
}

static struct piece piece_of(void *context, int32_t token)
{
    const struct lexicon *lexicon = context;
    enum llama_token_attr attributes = llama_vocab_get_attr(lexicon->vocab, token);
    struct piece spelling = spelling_table_get(&lexicon->spellings, token);
    return (struct piece){.text = spelling.text,
                          .len = spelling.len,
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
    int32_t room = 256;
    char *text = xmalloc(room);
    for (int32_t token = 0; token < lexicon->n_tokens; token++) {
        int32_t len;
        while ((len = llama_token_to_piece(lexicon->vocab, token, text, room, 0, true)) < 0)
            text = xreallocarray(text, room = -len, 1);
        spelling_table_add(&lexicon->spellings, text, len);
    }
    free(text);
}

static double setting_of(const struct lexicon *lexicon, const char *name, double max,
                         double otherwise)
{
    char key[64], text[32], *end;
    snprintf(key, sizeof key, "general.sampling.%s", name);
    if (llama_model_meta_val_str(lexicon->model, key, text, sizeof text) <= 0)
        return otherwise;
    double value = strtod(text, &end);
    return !*end && value >= 0 && value <= max ? value : otherwise;
}

/* The model's own, else its family's, else those of llama.cpp. */
static void read_sampling(struct lexicon *lexicon)
{
    const struct chat_format *format = vocabulary_chat_format(lexicon->vocabulary);
    struct sampling_advice advice = {0.8, 0.95, 40};
    if (format && format->sampling)
        advice = *format->sampling;
    double repeat_penalty = setting_of(lexicon, "penalty_repeat", 2, 1);
    lexicon->sampling = (struct sampling){
        .temperature = setting_of(lexicon, "temp", 2, advice.temperature),
        .top_p = setting_of(lexicon, "top_p", 1, advice.top_p),
        .top_k = (int)setting_of(lexicon, "top_k", INT32_MAX, advice.top_k),
        .min_p = setting_of(lexicon, "min_p", 1, 0),
        .repeat_penalty = repeat_penalty > 0 ? repeat_penalty : 1,
    };
}

void lexicon_init(struct lexicon *lexicon, const struct llama_model *model)
{
    const struct llama_vocab *vocab = llama_model_get_vocab(model);
    *lexicon = (struct lexicon){.model = model,
                                .vocab = vocab,
                                .chat_template = llama_model_chat_template(model, NULL),
                                .n_tokens = llama_vocab_n_tokens(vocab),
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    read_pieces(lexicon);
    lexicon->vocabulary = vocabulary_new(&(struct tokenizer){
        .context = lexicon,
        .n_tokens = lexicon->n_tokens,
        .bos = llama_vocab_get_add_bos(vocab) ? llama_vocab_bos(vocab) : -1,
        .encode = encode,
        .piece = piece_of,
        .chat_template = lexicon->chat_template,
        .apply_template = lexicon->chat_template ? apply_template : NULL,
    });
    read_sampling(lexicon);
}

void lexicon_release(struct lexicon *lexicon)
{
    if (lexicon->vocabulary)
        vocabulary_free(lexicon->vocabulary);
    for (int i = 0; i < LEXICON_MEMOS; i++) {
        free(lexicon->memos[i].text);
        free(lexicon->memos[i].tokens.ids);
    }
    spelling_table_release(&lexicon->spellings);
    *lexicon = (struct lexicon){0};
}

static void ignore_log(enum ggml_log_level level, const char *text, void *context)
{
    (void)level, (void)text, (void)context;
}

struct lexicon *lexicon_open(const char *path)
{
    const struct llama_model_kv_override any_architecture[] = {
        {LLAMA_KV_OVERRIDE_TYPE_STR, "general.architecture", .val_str = "llama"}, {0}};
    struct llama_model_params params = llama_model_default_params();
    params.vocab_only = true;
    params.devices = (ggml_backend_dev_t[]){NULL};
    params.kv_overrides = any_architecture;
    llama_log_set(ignore_log, NULL);
    const struct llama_model *model = llama_model_load_from_file(path, params);
    if (!model)
        return NULL;
    struct lexicon *lexicon = xmalloc(sizeof *lexicon);
    lexicon_init(lexicon, model);
    return lexicon;
}

void lexicon_close(struct lexicon *lexicon)
{
    if (!lexicon)
        return;
    struct llama_model *model = (struct llama_model *)lexicon->model;
    lexicon_release(lexicon);
    llama_model_free(model);
    free(lexicon);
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
