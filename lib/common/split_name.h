/* The names of a split GGUF's parts: STEM-00002-of-00003.gguf. */
#pragma once

#include "lib/common/base.h"

struct split_name {
    size_t stem_len;   /* up to "-00002", or else up to ".gguf" */
    int part, n_parts; /* from 1; a whole file is part 1 of 1 */
};

struct split_name split_name_parse(const char *path);
/* The path of another part of the same model; the caller frees it. */
char *split_name_of_part(const char *path, int part) NEVER_NULL;
