#include "models/token_table.h"

#include <llama.h>

#include "models/gguf/metadata.h"

void token_table_init(struct token_table *table, size_t count)
{
    *table = (struct token_table){
        .count = count,
        .spellings = xcalloc(count, sizeof *table->spellings),
        .types = xcalloc(count, sizeof *table->types),
        .scores = xcalloc(count, sizeof *table->scores),
        .by_spelling = xcalloc(count, sizeof *table->by_spelling),
    };
}

static int compare_spellings(const void *a, const void *b, void *spellings)
{
    char *const *all = spellings;
    return strcmp(all[*(const int *)a], all[*(const int *)b]);
}

void token_table_index(struct token_table *table)
{
    for (size_t id = 0; id < table->count; id++)
        table->by_spelling[id] = (int)id;
    qsort_r(table->by_spelling, table->count, sizeof *table->by_spelling, compare_spellings,
            table->spellings);
}

int token_table_find(const struct token_table *table, const char *text, size_t len)
{
    for (size_t low = 0, high = table->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const char *spelling = table->spellings[table->by_spelling[middle]];
        int order = strncmp(spelling, text, len);
        if (order == 0 && spelling[len] == '\0')
            return table->by_spelling[middle];
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return -1;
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
