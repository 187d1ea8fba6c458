/* What every file uses: allocation that cannot fail, growing arrays, and small string tests. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* Aborts on a broken invariant. Bad input is never a BUG: it gets a struct err. */
#define BUG(...) bug_at(__FILE__, __LINE__, __VA_ARGS__)
_Noreturn void bug_at(const char *file, int line, const char *format, ...) PRINTF_LIKE(3, 4);

/* These print "out of memory" and abort instead of returning NULL. Release with free(). */
#define NEVER_NULL __attribute__((returns_nonnull))
void *xmalloc(size_t size) NEVER_NULL;
void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xreallocarray(void *memory, size_t count, size_t size) NEVER_NULL;
void *xmemdup(const void *memory, size_t size) NEVER_NULL;
char *xstrndup(const char *text, size_t max_len) NEVER_NULL;
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2) NEVER_NULL;
char *xvasprintf(const char *format, va_list args) PRINTF_LIKE(1, 0) NEVER_NULL;
/* NULL copies to NULL. */
char *xstrdup(const char *text);

/* Appends a zeroed element to a heap array that only this macro has allocated, and gives its
 * address. `count` may be lowered in between. Earlier addresses are no longer valid. */
#define ARRAY_PUSH(array, count)                                                                   \
    ((array) = array_grow((array), (count), sizeof(*(array))), &(array)[(count)++])
void *array_grow(void *array, size_t count, size_t size) NEVER_NULL;

/* NULL equals only NULL. */
bool str_eq(const char *a, const char *b);
/* True for NULL too. */
static inline bool str_empty(const char *text)
{
    return !text || !*text;
}

bool str_starts_with(const char *text, const char *prefix);
bool str_ends_with(const char *text, const char *suffix);
/* Frees *field and stores a copy of `text`, which may be NULL or *field itself. */
void str_assign(char **field, const char *text);
/* Copies into a fixed array, cutting between UTF-8 characters. NULL copies as "". */
#define STR_COPY(array, text) str_copy((array), sizeof(array), (text))
void str_copy(char *out, size_t size, const char *text);
/* The index of `text` in a table of names, or -1. */
int str_index(const char *const *names, size_t count, const char *text);
