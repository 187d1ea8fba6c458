#include "inference/upstream/child_kind.h"

void words_add(struct words *words, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    words->items = xreallocarray(words->items, words->count + 2, sizeof *words->items);
    words->items[words->count++] = xvasprintf(format, args);
    words->items[words->count] = NULL;
    va_end(args);
}

void words_release(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
    *words = (struct words){0};
}

void words_add_flag(struct words *words, const char *flag, const char *value)
{
    words_add(words, "%s", flag);
    words_add(words, "%s", value);
}

void words_add_number(struct words *words, const char *flag, int64_t value)
{
    words_add(words, "%s", flag);
    words_add(words, "%lld", (long long)value);
}
