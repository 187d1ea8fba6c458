#include "lib/common/base.h"

#include "lib/common/utf8.h"

#include <stdio.h>

void bug_at(const char *file, int line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fprintf(stderr, "BUG at %s:%d: ", file, line);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    abort();
}

static void *or_abort(void *memory, size_t size)
{
    if (memory)
        return memory;
    fprintf(stderr, "out of memory: cannot allocate %zu bytes\n", size);
    abort();
}

void *xmalloc(size_t size)
{
    return or_abort(malloc(MAX(size, 1)), size);
}

void *xcalloc(size_t count, size_t size)
{
    return or_abort(calloc(MAX(count, 1), MAX(size, 1)), count * size);
}

void *xreallocarray(void *memory, size_t count, size_t size)
{
    return or_abort(reallocarray(memory, MAX(count, 1), MAX(size, 1)), count * size);
}

void *xmemdup(const void *memory, size_t size)
{
    void *copy = xmalloc(size);
    return size ? memcpy(copy, memory, size) : copy;
}

char *xstrndup(const char *text, size_t max_len)
{
    return or_abort(strndup(text, max_len), max_len);
}

char *xstrdup(const char *text)
{
    return text ? xmemdup(text, strlen(text) + 1) : NULL;
}

char *xvasprintf(const char *format, va_list args)
{
    char *text;
    return or_abort(vasprintf(&text, format, args) < 0 ? NULL : text, strlen(format));
}

char *xasprintf(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    return text;
}

void *array_grow(void *array, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it needs no field of its own. */
    if (!array || (count & (count - 1)) == 0)
        array = xreallocarray(array, MAX(2 * count, 1), size);
    memset((char *)array + count * size, 0, size);
    return array;
}

bool str_eq(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool str_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool str_ends_with(const char *text, const char *suffix)
{
    size_t text_len = strlen(text), suffix_len = strlen(suffix);
    return text_len >= suffix_len && strcmp(text + text_len - suffix_len, suffix) == 0;
}

void str_assign(char **field, const char *text)
{
    char *copy = xstrdup(text);
    free(*field);
    *field = copy;
}

void str_copy(char *out, size_t size, const char *text)
{
    text = text ? text : "";
    size_t len = utf8_whole_len(text, strnlen(text, size - 1));
    memmove(out, text, len);
    out[len] = '\0';
}

int str_index(const char *const *names, size_t count, const char *text)
{
    for (size_t i = 0; text && i < count; i++)
        if (str_eq(names[i], text))
            return (int)i;
    return -1;
}
