/* The inside of a vocabulary, for the files of this folder. */
#pragma once

#include "lib/prompt/prompt.h"
#include "lib/prompt/text.h"

#define NO_TOKEN (-1)

struct vocabulary_entry {
    struct span text;
    int32_t id;
};

struct vocabulary {
    struct tokenizer tokenizer;
    struct vocabulary_entry *sorted; /* every token, by its text */
    uint8_t *traits;                 /* by token */
    bool adds_space;                 /* SentencePiece puts a space before all text */

    const struct chat_format *chat_format;
    const struct fim_family *family;
    int32_t prefix, suffix, middle, repository, file; /* the family's markers, or NO_TOKEN */
};

/* The token with this spelling, or NO_TOKEN, which is also the answer for NULL. */
int32_t vocabulary_find(const struct vocabulary *vocabulary, const char *spelling);
/* Whether users' text must never become this token. */
bool vocabulary_is_reserved(const struct vocabulary *vocabulary, int32_t token);
struct span vocabulary_text(const struct vocabulary *vocabulary, int32_t token);
/* Whether some token starts with `text` and goes on, other than with empty lines. */
bool vocabulary_extends(const struct vocabulary *vocabulary, struct span text);

void tokens_append(struct tokens *tokens, const struct tokens *more);
void tokens_release(struct tokens *tokens);
