#include "lib/engine/repeats.h"

#include "lib/common/hash.h"

#include <ctype.h>

#define BYTES_A_KNOWN_WORD 4
#define MOST_KNOWN_WORDS 32768

/* A later word with the same hash takes its place. */
struct known_word {
    const char *text;
    uint32_t len, first_token, n_tokens; /* its tokens are in the output */
};

struct word {
    struct known_word *known;
    uint32_t len;
    bool is_new;
};

static bool is_mark_after_letter(const char *at)
{
    unsigned char before = at[-1], mark = at[0];
    return before < 128 && mark < 128 && isalpha(before) && !isalnum(mark);
}

void spelling_table_add(struct spelling_table *table, const char *text, size_t len)
{
    buf_add(&table->texts, text, len);
    buf_add_char(&table->texts, '\0');
    *ARRAY_PUSH(table->ends, table->n_tokens) = (uint32_t)table->texts.len;
    for (size_t at = 1; at < len; at++) {
        if (is_mark_after_letter(text + at))
            table->follows_letters[(unsigned char)text[at]] = true;
    }
}

struct piece spelling_table_get(const struct spelling_table *table, int32_t token)
{
    uint32_t start = token ? table->ends[token - 1] : 0;
    return (struct piece){.text = table->texts.data + start, .len = table->ends[token] - start - 1};
}

void spelling_table_release(struct spelling_table *table)
{
    buf_release(&table->texts);
    free(table->ends);
    *table = (struct spelling_table){0};
}

static struct word find_word(struct repeats *repeats, const char *text, size_t most)
{
    uint32_t len = 1;
    while (len < most && (!is_mark_after_letter(text + len) ||
                          repeats->table->follows_letters[(unsigned char)text[len]]))
        len++;
    struct known_word *known = &repeats->known[bytes_hash(0, text, len) % repeats->n_known];
    bool is_new = known->len != len || memcmp(known->text, text, len) != 0;
    known->text = text;
    known->len = len;
    return (struct word){known, len, is_new};
}

/* Moves the tokens that spell a new word to `out`. They do not where the tokenizer normalises the
 * text or drops some of it. */
static bool take_tokens(const struct repeats *repeats, const char *text, size_t len,
                        struct tokens *unused, struct tokens *out)
{
    for (size_t at = 0; at < len; unused->ids++, unused->count--) {
        struct piece piece =
            unused->count ? spelling_table_get(repeats->table, *unused->ids) : (struct piece){0};
        if (piece.len == 0 || piece.len > len - at || memcmp(piece.text, text + at, piece.len) != 0)
            return false;
        tokens_add(out, *unused->ids);
        at += piece.len;
    }
    return true;
}

static bool assemble(const struct repeats *repeats, const char *text, const struct word *words,
                     size_t n_words, struct tokens unused, struct tokens *out)
{
    for (const struct word *word = words; word < words + n_words; text += word++->len) {
        struct known_word *known = word->known;
        if (word->is_new) {
            known->first_token = (uint32_t)out->count;
            if (!take_tokens(repeats, text, word->len, &unused, out))
                return false;
            known->n_tokens = (uint32_t)out->count - known->first_token;
        }
        for (uint32_t i = 0; !word->is_new && i < known->n_tokens; i++)
            tokens_add(out, out->ids[known->first_token + i]);
    }
    return unused.count == 0;
}

/* The new words go to the engine as one text, since a call may cost it a regex's compilation. */
void repeats_encode(struct repeats *repeats, const char *part, size_t len, struct tokens *out)
{
    if (!repeats->known) {
        repeats->n_known = CLAMP(repeats->whole_len / BYTES_A_KNOWN_WORD, 1, MOST_KNOWN_WORDS);
        repeats->known = xcalloc(repeats->n_known, sizeof *repeats->known);
    }
    struct word *words = NULL;
    size_t n_words = 0, n_before = out->count;
    struct buf new_words = {0};
    for (size_t at = 0; at < len;) {
        struct word word = find_word(repeats, part + at, len - at);
        *ARRAY_PUSH(words, n_words) = word;
        if (word.is_new)
            buf_add(&new_words, part + at, word.len);
        at += word.len;
    }
    struct tokens new_tokens = {0};
    repeats->encode(repeats->context, buf_str(&new_words), new_words.len, &new_tokens);
    if (!assemble(repeats, part, words, n_words, new_tokens, out)) {
        memset(repeats->known, 0, repeats->n_known * sizeof *repeats->known);
        out->count = n_before;
        repeats->encode(repeats->context, part, len, out);
    }
    free(new_tokens.ids);
    buf_release(&new_words);
    free(words);
}
