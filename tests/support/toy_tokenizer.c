#include "tests/support/toy_tokenizer.h"

#include "lib/prompt/text.h"

static const char *const words[] = {
    " calc", " calculate", "ulate", "_total", " return", "\n   ", "\n\n", "()", "é",
};

static struct {
    char bytes[256];
    struct piece pieces[256 + 64];
    int32_t count;
    bool adds_space;
    struct vocabulary *vocabulary;
    struct buf shown;
} toy;

static struct piece *add_piece(const char *text, size_t len)
{
    toy.pieces[toy.count] = (struct piece){.text = text, .len = len};
    return &toy.pieces[toy.count++];
}

static struct piece piece_of(__attribute__((unused)) void *context, int32_t token)
{
    return toy.pieces[token];
}

static void encode(__attribute__((unused)) void *context, const char *text, size_t len,
                   bool parse_special, struct tokens *out)
{
    if (toy.adds_space && !(parse_special && text[0] == '<'))
        tokens_add(out, ' ');
    for (struct span rest = {text, len}; rest.len > 0;) {
        int32_t best = (unsigned char)rest.text[0];
        for (int32_t id = 256; id < toy.count; id++) {
            struct piece piece = toy.pieces[id];
            if (piece.len > toy.pieces[best].len && (parse_special || !piece.is_control) &&
                span_starts_with(rest, (struct span){piece.text, piece.len}))
                best = id;
        }
        tokens_add(out, best);
        rest = span_from(rest, toy.pieces[best].len);
    }
}

const struct vocabulary *toy_vocabulary(struct toy_options options)
{
    struct tokenizer tokenizer = {
        .bos = -1,
        .encode = encode,
        .piece = piece_of,
        .chat_template = options.chat_template,
        .apply_template = options.apply_template,
    };
    toy.count = 0;
    toy.adds_space = options.adds_space;
    for (int byte = 0; byte < 256; byte++) {
        toy.bytes[byte] = (char)byte;
        add_piece(&toy.bytes[byte], 1);
    }
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        add_piece(words[i], strlen(words[i]));
    for (const char **text = options.user_defined; *text; text++)
        add_piece(*text, strlen(*text))->is_user_defined = true;
    for (const char **text = options.control; *text; text++) {
        tokenizer.bos = str_eq(*text, "<s>") ? toy.count : tokenizer.bos;
        struct piece *piece = add_piece(*text, strlen(*text));
        piece->is_control = true;
        piece->is_end = str_eq(*text, "<|endoftext|>");
    }
    tokenizer.n_tokens = toy.count;
    vocabulary_free(toy.vocabulary);
    toy.vocabulary = vocabulary_new(&tokenizer);
    return toy.vocabulary;
}

const char *toy_show(const struct tokens *tokens)
{
    buf_truncate(&toy.shown, 0);
    for (size_t i = 0; i < tokens->count; i++) {
        struct piece piece = toy.pieces[tokens->ids[i]];
        bool is_special = piece.is_control || piece.is_user_defined;
        buf_printf(&toy.shown, is_special ? "«%.*s»" : "%.*s", (int)piece.len, piece.text);
    }
    return buf_str(&toy.shown);
}

struct task toy_fill(const char *text)
{
    struct task task = task_new(TASK_FILL);
    const char *cursor = strstr(text, "▮"), *anchor = strstr(text, "⚓");
    if (!cursor)
        BUG("the text has no cursor");
    task.fill.prefix = xstrndup(text, (anchor ? anchor : cursor) - text);
    if (anchor)
        task.fill.typed = xstrndup(anchor + strlen("⚓"), cursor - anchor - strlen("⚓"));
    task.fill.suffix = xstrdup(cursor + strlen("▮"));
    return task;
}
