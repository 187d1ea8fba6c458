/* Most words of a long text are repeats, and libllama's BPE works each one out anew. Here it gets
 * each only once. Nothing is kept from one text to the next. */
#pragma once

#include "lib/prompt/tokenizer.h"

/* Every token's text. {0} is an empty one. */
struct spelling_table {
    struct buf texts; /* each is followed by a NUL */
    uint32_t *ends;   /* of each, past its NUL */
    size_t n_tokens;
    /* A word ends after an ASCII letter, at a mark that follows a letter in no token. No merge and
     * no marker can cross that place, so a word has the same tokens wherever it stands. */
    bool follows_letters[128];
};

void spelling_table_add(struct spelling_table *table, const char *text, size_t len);
/* Sets `text` and `len` alone. */
struct piece spelling_table_get(const struct spelling_table *table, int32_t token);
void spelling_table_release(struct spelling_table *table);

struct repeats {
    /* The owner sets these. */
    const struct spelling_table *table;
    size_t whole_len;
    void (*encode)(void *context, const char *text, size_t len, struct tokens *out);
    void *context;

    struct known_word *known; /* release it with free() */
    size_t n_known;
};

/* Appends what `encode` would. Successive calls take the parts of one text of `whole_len` bytes,
 * which stays in place, and the same `out`. */
void repeats_encode(struct repeats *repeats, const char *part, size_t len, struct tokens *out);
