#include "lib/prompt/vocabulary.h"

enum { TRAIT_RESERVED = 1, TRAIT_MARKER = 2, TRAIT_IN_REPLIES = 4 };

void tokens_add(struct tokens *tokens, int32_t id)
{
    *ARRAY_PUSH(tokens->ids, tokens->count) = id;
}

void tokens_append(struct tokens *tokens, const struct tokens *more)
{
    for (size_t i = 0; i < more->count; i++)
        tokens_add(tokens, more->ids[i]);
}

void tokens_release(struct tokens *tokens)
{
    free(tokens->ids);
    *tokens = (struct tokens){0};
}

static int compare_text(struct span a, struct span b)
{
    int order = memcmp(a.text, b.text, MIN(a.len, b.len));
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

static int compare_entries(const void *left, const void *right)
{
    const struct vocabulary_entry *a = left, *b = right;
    int order = compare_text(a->text, b->text);
    return order ? order : a->id - b->id;
}

/* The first entry that does not sort before `text`. Those that start with it follow in a row. */
static const struct vocabulary_entry *first_from(const struct vocabulary *vocabulary,
                                                 struct span text)
{
    size_t low = 0, high = vocabulary->tokenizer.n_tokens;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_text(vocabulary->sorted[middle].text, text) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return &vocabulary->sorted[low];
}

static bool entry_starts_with(const struct vocabulary *vocabulary,
                              const struct vocabulary_entry *entry, struct span text)
{
    return entry < vocabulary->sorted + vocabulary->tokenizer.n_tokens &&
           span_starts_with(entry->text, text);
}

int32_t vocabulary_find(const struct vocabulary *vocabulary, const char *spelling)
{
    if (!spelling)
        return NO_TOKEN;
    struct span text = span_of(spelling);
    const struct vocabulary_entry *entry = first_from(vocabulary, text);
    bool found = entry_starts_with(vocabulary, entry, text) && entry->text.len == text.len;
    return found ? entry->id : NO_TOKEN;
}

static bool has_token(void *vocabulary, const char *spelling)
{
    return vocabulary_find(vocabulary, spelling) != NO_TOKEN;
}

static int32_t claim_marker(struct vocabulary *vocabulary, const char *spelling)
{
    int32_t token = vocabulary_find(vocabulary, spelling);
    if (token == NO_TOKEN && spelling && spelling[0] == ' ') {
        /* A control token keeps SentencePiece's low mark when it is detokenised. */
        char *as_stored = xasprintf("▁%s", spelling + 1);
        token = vocabulary_find(vocabulary, as_stored);
        free(as_stored);
    }
    if (token != NO_TOKEN)
        vocabulary->traits[token] = TRAIT_RESERVED | TRAIT_MARKER;
    return token;
}

static void learn_family(struct vocabulary *vocabulary)
{
    static const struct fim_family none = {0};
    const struct fim_family *given = vocabulary->tokenizer.family;
    vocabulary->family = given ? given : fim_family_detect(has_token, vocabulary);
    const struct fim_family *family = vocabulary->family ? vocabulary->family : &none;
    vocabulary->prefix = claim_marker(vocabulary, family->prefix);
    vocabulary->suffix = claim_marker(vocabulary, family->suffix);
    vocabulary->middle = claim_marker(vocabulary, family->middle);
    vocabulary->repository = claim_marker(vocabulary, family->repository_marker);
    vocabulary->file = claim_marker(vocabulary, family->file_marker);
    for (const char *const *end = family->ends; *end; end++)
        claim_marker(vocabulary, *end);
}

static void mark_reply_tokens(struct vocabulary *vocabulary, const char *markup)
{
    struct tokens tokens = {0};
    if (!str_empty(markup))
        vocabulary->tokenizer.encode(vocabulary->tokenizer.context, markup, strlen(markup), true,
                                     &tokens);
    for (size_t i = 0; i < tokens.count; i++)
        vocabulary->traits[tokens.ids[i]] |= TRAIT_IN_REPLIES;
    tokens_release(&tokens);
}

/* A model with no template and ChatML's tokens is taken to know ChatML. */
static void learn_chat_format(struct vocabulary *vocabulary)
{
    const char *template = vocabulary->tokenizer.chat_template;
    const struct chat_format *format =
        str_empty(template) ? chat_format_find("chatml") : chat_format_near(template);
    mark_reply_tokens(vocabulary, REASONING_OPENER REASONING_CLOSER);
    if (!format ||
        vocabulary_find(vocabulary, format->token ? format->token : format->marks[0]) == NO_TOKEN)
        return;
    vocabulary->chat_format = format;
    const struct call_syntax *call = format->call;
    const struct wrap wraps[] = {
        call->outer,
        call->name,
        call->key,
        call->value,
        {call->end},
        format->reasoning.marks,
        {format->channels ? format->channels->header_marks : call->between}};
    for (size_t i = 0; i < ARRAY_LEN(wraps); i++) {
        mark_reply_tokens(vocabulary, wraps[i].before);
        mark_reply_tokens(vocabulary, wraps[i].after);
    }
}

/* Some vocabularies add runs of spaces as user-defined tokens; those are ordinary text. */
static bool looks_like_markup(struct piece piece)
{
    return piece.len >= 3 && strchr("<[", piece.text[0]) && strchr(">]", piece.text[piece.len - 1]);
}

static bool tokenizer_adds_space(const struct vocabulary *vocabulary)
{
    struct tokens probe = {0};
    vocabulary->tokenizer.encode(vocabulary->tokenizer.context, "a", 1, false, &probe);
    bool adds = probe.count > 0 &&
                span_starts_with(vocabulary_text(vocabulary, probe.ids[0]), span_of(" "));
    tokens_release(&probe);
    return adds;
}

struct vocabulary *vocabulary_new(const struct tokenizer *tokenizer)
{
    struct vocabulary *vocabulary = xcalloc(1, sizeof(*vocabulary));
    vocabulary->tokenizer = *tokenizer;
    vocabulary->sorted = xcalloc(tokenizer->n_tokens, sizeof(*vocabulary->sorted));
    vocabulary->traits = xcalloc(tokenizer->n_tokens, sizeof(*vocabulary->traits));
    for (int32_t id = 0; id < tokenizer->n_tokens; id++) {
        struct piece piece = tokenizer->piece(tokenizer->context, id);
        vocabulary->sorted[id] = (struct vocabulary_entry){vocabulary_text(vocabulary, id), id};
        if (piece.is_control || piece.is_end || (piece.is_user_defined && looks_like_markup(piece)))
            vocabulary->traits[id] = TRAIT_RESERVED;
    }
    qsort(vocabulary->sorted, tokenizer->n_tokens, sizeof(*vocabulary->sorted), compare_entries);
    vocabulary->adds_space = tokenizer_adds_space(vocabulary);
    learn_family(vocabulary);
    learn_chat_format(vocabulary);
    return vocabulary;
}

void vocabulary_free(struct vocabulary *vocabulary)
{
    if (!vocabulary)
        return;
    free(vocabulary->sorted);
    free(vocabulary->traits);
    free(vocabulary);
}

const struct fim_family *vocabulary_family(const struct vocabulary *vocabulary)
{
    return vocabulary->family;
}

const struct chat_format *vocabulary_chat_format(const struct vocabulary *vocabulary)
{
    return vocabulary->chat_format;
}

bool vocabulary_is_reserved(const struct vocabulary *vocabulary, int32_t token)
{
    return vocabulary->traits[token] & TRAIT_RESERVED;
}

struct piece vocabulary_piece(const struct vocabulary *vocabulary, int32_t token)
{
    struct piece piece = vocabulary->tokenizer.piece(vocabulary->tokenizer.context, token);
    piece.is_control |= (vocabulary->traits[token] & TRAIT_MARKER) != 0;
    if (!piece.text)
        piece.text = "";
    return piece;
}

struct piece vocabulary_chat_piece(const struct vocabulary *vocabulary, int32_t token)
{
    struct piece piece = vocabulary_piece(vocabulary, token);
    piece.is_control &= !(vocabulary->traits[token] & TRAIT_IN_REPLIES);
    return piece;
}

struct span vocabulary_text(const struct vocabulary *vocabulary, int32_t token)
{
    struct piece piece = vocabulary_piece(vocabulary, token);
    return (struct span){piece.text, piece.len};
}

/* SentencePiece's implicit space is spent on a character that merges with nothing. Gives how many
 * tokens the two took, which are not the text's. */
static size_t encode_after_shield(const struct vocabulary *vocabulary, struct span text,
                                  struct tokens *out)
{
    static const char shield[] = "☺";
    struct buf shielded = {0};
    buf_add_str(&shielded, shield);
    buf_add(&shielded, text.text, text.len);
    vocabulary->tokenizer.encode(vocabulary->tokenizer.context, shielded.data, shielded.len, false,
                                 out);
    buf_release(&shielded);

    size_t n_spent = 0;
    for (size_t len = 0; n_spent < out->count && len < strlen(" ") + strlen(shield); n_spent++)
        len += vocabulary_text(vocabulary, out->ids[n_spent]).len;
    return n_spent;
}

/* Neither part of a reserved token's spelling is that token. */
static void encode_in_two(const struct vocabulary *vocabulary, struct span spelling,
                          struct tokens *out)
{
    size_t cut = spelling.len > 1 ? span_char_start(spelling, spelling.len - 1) : 0;
    if (cut == 0)
        return;
    vocabulary_encode_plain(vocabulary, spelling.text, cut, out);
    vocabulary_encode_plain(vocabulary, spelling.text + cut, spelling.len - cut, out);
}

void vocabulary_encode_plain(const struct vocabulary *vocabulary, const char *text, size_t len,
                             struct tokens *out)
{
    if (len == 0)
        return;
    struct tokens found = {0};
    size_t first = 0;
    if (vocabulary->adds_space)
        first = encode_after_shield(vocabulary, (struct span){text, len}, &found);
    else
        vocabulary->tokenizer.encode(vocabulary->tokenizer.context, text, len, false, &found);

    for (size_t i = first; i < found.count; i++) {
        struct span spelling = vocabulary_text(vocabulary, found.ids[i]);
        if (!vocabulary_is_reserved(vocabulary, found.ids[i]))
            tokens_add(out, found.ids[i]);
        else if (span_find((struct span){text, len}, spelling) < len)
            encode_in_two(vocabulary, spelling, out);
        /* Otherwise it stands for a character that the vocabulary lacks, which is left out. */
    }
    tokens_release(&found);
}

bool vocabulary_extends(const struct vocabulary *vocabulary, struct span text)
{
    const struct vocabulary_entry *entry = first_from(vocabulary, text);
    bool at_line_start = span_ends_with(text, span_of("\n"));
    for (; entry_starts_with(vocabulary, entry, text); entry++) {
        struct span more = span_from(entry->text, text.len);
        if (more.len == 0 || vocabulary_is_reserved(vocabulary, entry->id))
            continue;
        if (!at_line_start || !strchr("\r\n", more.text[0]))
            return true;
    }
    return false;
}

static void add_starting_with(const struct vocabulary *vocabulary, struct span text, size_t max_len,
                              struct tokens *out)
{
    const struct vocabulary_entry *entry = first_from(vocabulary, text);
    for (; entry_starts_with(vocabulary, entry, text) && entry->text.len <= max_len; entry++)
        if (!vocabulary_is_reserved(vocabulary, entry->id))
            tokens_add(out, entry->id);
}

void vocabulary_continuations(const struct vocabulary *vocabulary, const char *pending,
                              struct tokens *out)
{
    struct span text = span_of(pending);
    size_t n_before = out->count;
    for (size_t len = 1; len < text.len; len++)
        add_starting_with(vocabulary, span_head(text, len), len, out);
    add_starting_with(vocabulary, text, SIZE_MAX, out);
    if (out->count == n_before) /* a vocabulary that lacks this byte: the filter gives up healing */
        add_starting_with(vocabulary, span_of(""), SIZE_MAX, out);
}
