#include "eval/seen.h"

#include <ctype.h>

/* Shorter lines, such as "else:", are in every file. Spaces do not count. */
#define MIN_LINE_BYTES 12
#define FNV_START UINT64_C(14695981039346656037)
#define FNV_PRIME UINT64_C(1099511628211)

static int compare_lines(const void *a, const void *b)
{
    const struct seen_line *x = a, *y = b;
    if (x->hash != y->hash)
        return x->hash < y->hash ? -1 : 1;
    return (x->file > y->file) - (x->file < y->file);
}

static void sort_distinct(struct seen *seen)
{
    if (seen->sorted || seen->n_lines == 0)
        return;
    qsort(seen->lines, seen->n_lines, sizeof *seen->lines, compare_lines);
    size_t n_kept = 1;
    for (size_t i = 1; i < seen->n_lines; i++)
        if (compare_lines(&seen->lines[i], &seen->lines[n_kept - 1]) != 0)
            seen->lines[n_kept++] = seen->lines[i];
    seen->n_lines = n_kept;
    seen->sorted = true;
}

/* A text with no long line counts as one line. */
void seen_add(struct seen *seen, const char *text)
{
    size_t first = seen->n_lines, n_bytes = 0;
    uint64_t line = FNV_START, whole = FNV_START;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (!isspace(*at)) {
            line = (line ^ *at) * FNV_PRIME;
            whole = (whole ^ *at) * FNV_PRIME;
            n_bytes++;
        }
        if (*at != '\n' && at[1])
            continue;
        if (n_bytes >= MIN_LINE_BYTES)
            *ARRAY_PUSH(seen->lines, seen->n_lines) = (struct seen_line){line, seen->n_files};
        line = FNV_START;
        n_bytes = 0;
    }
    if (seen->n_lines == first)
        *ARRAY_PUSH(seen->lines, seen->n_lines) = (struct seen_line){whole, seen->n_files};
    seen->n_files++;
    seen->sorted = false;
}

static size_t first_with(const struct seen *seen, uint64_t hash)
{
    size_t low = 0, high = seen->n_lines;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (seen->lines[middle].hash < hash)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool seen_holds(struct seen *seen, const char *text)
{
    struct seen own = {0};
    seen_add(&own, text);
    sort_distinct(&own);
    sort_distinct(seen);
    size_t *n_shared = xcalloc(seen->n_files + 1, sizeof *n_shared), most = 0;
    for (size_t i = 0; i < own.n_lines; i++) {
        uint64_t hash = own.lines[i].hash;
        for (size_t at = first_with(seen, hash); at < seen->n_lines && seen->lines[at].hash == hash;
             at++) {
            size_t count = ++n_shared[seen->lines[at].file];
            most = MAX(most, count);
        }
    }
    bool holds = (double)most >= SEEN_SHARE * (double)own.n_lines;
    free(n_shared);
    seen_release(&own);
    return holds;
}

void seen_release(struct seen *seen)
{
    free(seen->lines);
    *seen = (struct seen){0};
}
