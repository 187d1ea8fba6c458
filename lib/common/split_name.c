#include "lib/common/split_name.h"

#include <ctype.h>
#include <strings.h>

#define PATTERN "-00000-of-00000"

struct split_name split_name_parse(const char *path)
{
    size_t len = strlen(path);
    if (len >= strlen(".gguf") && strcasecmp(path + len - strlen(".gguf"), ".gguf") == 0)
        len -= strlen(".gguf");
    struct split_name whole = {.stem_len = len, .part = 1, .n_parts = 1};
    if (len < strlen(PATTERN))
        return whole;

    const char *tail = path + len - strlen(PATTERN);
    for (size_t i = 0; i < strlen(PATTERN); i++)
        if (PATTERN[i] == '0' ? !isdigit((unsigned char)tail[i]) : tail[i] != PATTERN[i])
            return whole;
    struct split_name split = {
        .stem_len = tail - path,
        .part = (int)strtol(tail + strlen("-"), NULL, 10),
        .n_parts = (int)strtol(tail + strlen("-00000-of-"), NULL, 10),
    };
    return split.part >= 1 && split.part <= split.n_parts ? split : whole;
}

char *split_name_of_part(const char *path, int part)
{
    struct split_name name = split_name_parse(path);
    if (name.n_parts == 1)
        return xstrdup(path);
    return xasprintf("%.*s-%05d%s", (int)name.stem_len, path, part,
                     path + name.stem_len + strlen("-00000"));
}
