#include "models/token_table.h"

#include <llama.h>

#include "lib/common/hash.h"
#include "models/gguf/metadata.h"

static size_t n_places(size_t count)
{
    return 2 * count + 1;
}

void token_table_init(struct token_table *table, size_t count)
{
    *table = (struct token_table){
        .count = count,
        .spellings = xcalloc(count, sizeof *table->spellings),
        .types = xcalloc(count, sizeof *table->types),
        .scores = xcalloc(count, sizeof *table->scores),
        .by_spelling = xcalloc(n_places(count), sizeof *table->by_spelling),
    };
}

/* Where the spelling is, or the empty place where it would go. */
static int *place_of(const struct token_table *table, const char *text, size_t len)
{
    for (uint64_t at = bytes_hash(0, text, len);; at++) {
        int *place = &table->by_spelling[at % n_places(table->count)];
        const char *spelling = *place ? table->spellings[*place - 1] : NULL;
        if (!spelling || (strncmp(spelling, text, len) == 0 && spelling[len] == '\0'))
            return place;
    }
}

void token_table_index(struct token_table *table)
{
    memset(table->by_spelling, 0, n_places(table->count) * sizeof *table->by_spelling);
    for (size_t id = table->count; id-- > 0;)
        *place_of(table, table->spellings[id], strlen(table->spellings[id])) = (int)id + 1;
}

int token_table_find(const struct token_table *table, const char *text, size_t len)
{
    return table->count ? *place_of(table, text, len) - 1 : -1;
}

const char *token_table_spelling(const struct token_table *table, int64_t id)
{
    return id >= 0 && (size_t)id < table->count ? table->spellings[id] : "";
}

void token_table_release(struct token_table *table)
{
    for (size_t id = 0; id < table->count; id++)
        free(table->spellings[id]);
    free(table->spellings);
    free(table->types);
    free(table->scores);
    free(table->by_spelling);
    *table = (struct token_table){0};
}

void token_table_from_gguf(struct token_table *table, const struct gguf_context *gguf)
{
    size_t count, n_types, n_scores;
    int64_t tokens = metadata_array(gguf, "tokenizer.ggml.tokens", GGUF_TYPE_STRING, &count);
    int64_t types = metadata_array(gguf, "tokenizer.ggml.token_type", GGUF_TYPE_INT32, &n_types);
    int64_t scores = metadata_array(gguf, "tokenizer.ggml.scores", GGUF_TYPE_FLOAT32, &n_scores);

    token_table_init(table, count);
    for (size_t id = 0; id < count; id++) {
        table->spellings[id] = xstrdup(gguf_get_arr_str(gguf, tokens, id));
        table->types[id] = LLAMA_TOKEN_TYPE_NORMAL;
    }
    if (count && n_types >= count)
        memcpy(table->types, gguf_get_arr_data(gguf, types), count * sizeof *table->types);
    if (count && n_scores >= count)
        memcpy(table->scores, gguf_get_arr_data(gguf, scores), count * sizeof *table->scores);
    token_table_index(table);
}
