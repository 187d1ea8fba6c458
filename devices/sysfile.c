#include "devices/sysfile.h"

#include "lib/common/file.h"

#include <ctype.h>

#define MAX_BYTES (16 * MIB) /* a mount table with tens of thousands of lines */

char *sysfile_read(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    struct buf text = {0};
    struct err ignored;
    if (file_read(path, MAX_BYTES, &text, &ignored) < 0)
        buf_truncate(&text, 0);
    free(path);
    return buf_detach(&text);
}

int64_t sysfile_number(const char *folder, const char *name)
{
    char *text = sysfile_read(folder, name);
    int64_t number = isdigit((unsigned char)*text) ? strtoll(text, NULL, 10) : -1;
    free(text);
    return number;
}

const char *sysfile_value(const char *text, const char *key)
{
    size_t len = strlen(key);
    for (const char *line = text; *line; line += *line == '\n') {
        size_t gap = strncmp(line, key, len) == 0 ? strspn(line + len, ": \t") : 0;
        if (gap)
            return line + len + gap;
        line += strcspn(line, "\n");
    }
    return NULL;
}

int64_t sysfile_figure(const char *text, const char *key)
{
    const char *value = sysfile_value(text, key);
    return value ? strtoll(value, NULL, 10) : 0;
}

bool sysfile_has_word(const char *list, const char *separators, const char *word)
{
    const char *end = list + strcspn(list, "\n");
    for (const char *at = list; at < end; at++) {
        size_t len = MIN(strcspn(at, separators), (size_t)(end - at));
        if (len == strlen(word) && memcmp(at, word, len) == 0)
            return true;
        at += len;
    }
    return false;
}
