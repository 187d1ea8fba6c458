/* A GGUF's header, read so that a wrong file gets an error where ggml's own getters would abort. */
#pragma once

#include <gguf.h>

#include "lib/common/err.h"

/* The header of a whole GGUF, for gguf_free(). A file that is something else, or is cut short, is
 * ERR_MODEL_INVALID with its name. */
struct gguf_context *metadata_open(const char *path, struct err *err);

/* A key that is absent, or of another type, gives the fallback. */
const char *metadata_str(const struct gguf_context *gguf, const char *key, const char *fallback);
/* Any integer or boolean. */
int64_t metadata_int(const struct gguf_context *gguf, const char *key, int64_t fallback);
/* The id of an array of that type, and its length; else -1 and 0. */
int64_t metadata_array(const struct gguf_context *gguf, const char *key, enum gguf_type type,
                       size_t *count);
