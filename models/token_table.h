/* A vocabulary's tokens by id and by spelling, as a GGUF stores them. */
#pragma once

#include <gguf.h>

#include "lib/common/base.h"

/* SentencePiece's sign for a space. A GGUF also puts it before WordPiece tokens that start a word.
 */
#define WORD_MARK "▁"

/* {0} is an empty one. */
struct token_table {
    size_t count;
    char **spellings;
    int32_t *types; /* LLAMA_TOKEN_TYPE_* */
    float *scores;
    int *by_spelling; /* a hash table of ids plus one */
};

/* Makes room for `count` tokens, each with a NULL spelling. */
void token_table_init(struct token_table *table, size_t count);
/* Call once every spelling is set, and before token_table_find(). */
void token_table_index(struct token_table *table);
/* The lowest id of a token spelt as the first `len` bytes of `text`, or -1. */
int token_table_find(const struct token_table *table, const char *text, size_t len);
/* "" for an id that is out of range. */
const char *token_table_spelling(const struct token_table *table, int64_t id) NEVER_NULL;
void token_table_release(struct token_table *table);

/* Fills and indexes the table. It is empty for a GGUF without a vocabulary. */
void token_table_from_gguf(struct token_table *table, const struct gguf_context *gguf);
